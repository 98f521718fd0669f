"""Check the robots.txt and the index that the site really serves, which may not be the app's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..conf import INDEX, Origin, is_blocked
from ..formats.robots_txt import SEARCH_CRAWLERS, crawler_name, read_line, read_robots_txt
from ..formats.urls import clean_origin, clean_url
from ..formats.values import one_line
from ..robots import Rules, paths_on
from .client import PageClient, PageResponse
from .report import Finding, Kind, Report


def read_robots(
    client: PageClient, index_url: str, rules: Rules, report: Report
) -> ServedRobotsTxt:
    """Fetch and check robots.txt. If Django serves none, use SITEMAPS_ROBOTS instead."""
    origin = client.origin.url
    url, text = f"{origin}/robots.txt", rules.text()
    if is_blocked(client.origin.host):  # Report it once, and not for every entry.
        cause = "SITEMAPS_BLOCK_CRAWLERS keeps this host out of search results"
        report.add(Kind.BLOCKED, Finding(origin, None, None, url, cause))
    elif client.serves(url):
        response = client.get(url)
        if response.status >= 500:
            failure = response.error or response.status
            cause = f"{failure}; crawlers take that as a ban on the whole site"
            kind = Kind.PAGE_ERROR if response.error else Kind.BAD_STATUS
            report.add(kind, Finding(origin, None, None, url, cause))
        elif response.status == 200:
            text = response.text
        if response.status in (200, 404, 410):
            for cause in _sitemap_line_problems(response, client, rules):
                report.add(Kind.ROBOTS_SITEMAP, Finding(origin, None, None, url, cause))
    served = ServedRobotsTxt(text, client.origin)
    if why_blocked := served.why_blocked(index_url):
        report.add(served.kind_for(index_url), Finding(origin, None, None, index_url, why_blocked))
    return served


def check_index_is_served(client: PageClient, report: Report) -> None:
    """Report a static file or another view that answers at the index's URL."""
    if (response := client.get_unless_ours(client.index_url)) and response.status == 200:
        cause = "a static file, middleware or an earlier URL pattern answers instead of this app"
        finding = Finding(client.origin.url, None, None, client.index_url, cause)
        report.add(Kind.SHADOWED_INDEX, finding)


def check_cookies(client: PageClient, index_url: str, report: Report) -> None:
    """Report middleware that sets or varies on cookies, which stops proxies from caching."""
    # The stylesheet passes the same middleware as a sitemap, and costs no build.
    headers = client.get(f"{index_url.removesuffix('.xml')}.css").headers
    causes = []
    if names := headers.get("set-cookie"):
        causes.append(f"sets the cookie {one_line(names)}")
    if "cookie" in headers.get("vary", "").lower():
        causes.append("adds Vary: Cookie")
    if causes:
        cause = f"middleware {' and '.join(causes)}"
        report.add(Kind.SETS_COOKIE, Finding(client.origin.url, None, None, index_url, cause))


class ServedRobotsTxt:
    """What a robots.txt allows Googlebot and Bingbot to fetch."""

    def __init__(self, text: str, origin: Origin) -> None:
        self._robots, self._origin = read_robots_txt(text), origin
        whole = "".join(map(_hide_truncated_agent, text.splitlines(keepends=True)))
        self._without_truncated_agents = self if whole == text else ServedRobotsTxt(whole, origin)

    def kind_for(self, blocked: str) -> Kind:
        """Return the finding for a blocked URL: only a hint if a misread crawler name blocks it."""
        is_plain = (
            self._without_truncated_agents is self
            or self._without_truncated_agents.why_blocked(blocked)
        )
        return Kind.BLOCKED if is_plain else Kind.BLOCKED_BY_NAME

    def closes(self, path: str) -> bool:
        """Return True if neither Googlebot nor Bingbot may fetch the path."""
        return all(self._robots.access(name).closing_rule(path) for name in SEARCH_CRAWLERS)

    def why_blocked(self, url: str) -> str | None:
        """Return a sentence that names the rule blocking this URL, or None if it is allowed."""
        return self.blocked_urls([url]).get(0)

    def blocked_urls(self, urls: Sequence[str], google: str = "Googlebot") -> dict[int, str]:
        """Return that sentence for each blocked URL, by its position in `urls`.

        `google` may be another of Google's crawlers. One with no rules obeys Googlebot's.
        """
        paths = paths_on(self._origin, urls)
        blocked: dict[int, dict[str, str]] = {}
        for name, general in zip((google, "Bingbot"), SEARCH_CRAWLERS, strict=True):
            for position, rule in self._robots.access(name, general).closed(paths).items():
                blocked.setdefault(position, {})[name] = f"Disallow: {one_line(rule)}"
        return {
            position: f"{' and '.join(rules)} may not fetch it "
            f"({'; '.join(dict.fromkeys(rules.values()))})"
            for position, rules in blocked.items()
        }


def _hide_truncated_agent(line: str) -> str:
    """Disable a User-agent line such as "Googlebot Image", which crawlers read as "Googlebot"."""
    field, value = read_line(line)
    return "User-agent: another\n" if field == "agent" and crawler_name(value) != value else line


def _sitemap_line_problems(robots: PageResponse, client: PageClient, rules: Rules) -> Iterator[str]:
    if robots.status != 200:
        # Where the app lies in a folder, robots.txt is likely to be the web server's.
        if client.index_url == f"{client.origin.url}/{INDEX}":
            yield f"it answers {robots.status}, so nothing names {client.index_url}"
        return
    names_the_app = False
    # The `lines` of SITEMAPS_ROBOTS are for files that something else serves.
    declared = read_robots_txt(rules.text()).sitemaps
    for line in read_robots_txt(robots.text).sitemaps:
        with suppress(ValueError):  # Crawlers ignore a line that is no whole URL.
            origin = clean_origin(line)
            # Compare paths: on staging, a hand-written robots.txt still names the live site.
            url = client.origin.url + clean_url(line, origin).removeprefix(origin)
            if not client.serves(url):
                continue
            if (response := client.get_unless_ours(url)) is None or url == client.index_url:
                names_the_app = True
            elif response.status >= 400 and origin == client.origin.url and line not in declared:
                yield f"it names {url}, which answers {response.status}"
    if not names_the_app:
        yield f"it has no line Sitemap: {client.index_url}"
