"""Check the robots.txt and the index that the site really serves, which may not be the app's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..blocking import is_blocked
from ..conf import INDEX, Origin
from ..formats.robots_txt import SEARCH_CRAWLERS, crawler_name, read_line, read_robots_txt
from ..formats.urls import clean_origin, clean_url
from ..formats.values import one_line
from ..robots import Rules, paths_on
from .client import PageClient, PageResponse
from .kinds import Kind
from .report import Finding, Report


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
        if response.status == 200:
            text = response.text
        for kind, cause in _robots_txt_problems(response, client, rules):
            report.add(kind, Finding(origin, None, None, url, cause))
    served = ServedRobotsTxt(text, client.origin)
    if why_blocked := served.why_blocked(index_url):
        report.add(served.kind_for(index_url), Finding(origin, None, None, index_url, why_blocked))
    return served


def check_index_is_served(client: PageClient, report: Report) -> None:
    """Report a static file or another view that answers at the index's URL."""
    response = client.get_unless_ours(client.index_url)
    if response and response.status == 200:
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
        # The same file without the groups whose crawler's name is misread, if it has any.
        self._as_meant: ServedRobotsTxt | None = None
        meant = "".join(_hide_truncated_agent(line) for line in text.splitlines(keepends=True))
        if meant != text:
            self._as_meant = ServedRobotsTxt(meant, origin)

    def kind_for(self, blocked_url: str) -> Kind:
        """Return the finding for a blocked URL: only a hint if a misread crawler name blocks it."""
        if self._as_meant and not self._as_meant.why_blocked(blocked_url):
            return Kind.BLOCKED_BY_NAME
        return Kind.BLOCKED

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
        return {position: _ban_sentence(rules) for position, rules in blocked.items()}


def _ban_sentence(rule_by_crawler: dict[str, str]) -> str:
    crawlers = " and ".join(rule_by_crawler)
    rules = "; ".join(dict.fromkeys(rule_by_crawler.values()))
    return f"{crawlers} may not fetch it ({rules})"


def _hide_truncated_agent(line: str) -> str:
    """Disable a User-agent line such as "Googlebot Image", which crawlers read as "Googlebot"."""
    field, value = read_line(line)
    return "User-agent: another\n" if field == "agent" and crawler_name(value) != value else line


def _robots_txt_problems(
    response: PageResponse, client: PageClient, rules: Rules
) -> Iterator[tuple[Kind, str]]:
    if response.status == 200:
        for cause in _sitemap_line_problems(response.text, client, rules):
            yield Kind.ROBOTS_SITEMAP, cause
    elif response.status in (404, 410):
        # Where the app lies in a folder, robots.txt is likely to be the web server's.
        if client.index_url == f"{client.origin.url}/{INDEX}":
            cause = f"it answers {response.status}, so nothing names {client.index_url}"
            yield Kind.ROBOTS_SITEMAP, cause
    elif response.status >= 500:
        kind = Kind.PAGE_ERROR if response.error else Kind.BAD_STATUS
        failure = response.error or response.status
        yield kind, f"{failure}; crawlers take that as a ban on the whole site"


def _sitemap_line_problems(text: str, client: PageClient, rules: Rules) -> Iterator[str]:
    names_the_app = False
    # The `lines` of SITEMAPS_ROBOTS are for files that something else serves.
    declared = read_robots_txt(rules.text()).sitemaps
    for line in read_robots_txt(text).sitemaps:
        try:
            origin = clean_origin(line)
            path = clean_url(line, origin).removeprefix(origin)
        except ValueError:  # Crawlers ignore a line that is no whole URL.
            continue
        # Compare paths: on staging, a hand-written robots.txt still names the live site.
        url = client.origin.url + path
        if not client.serves(url):
            continue
        response = client.get_unless_ours(url)
        if response is None or url == client.index_url:
            names_the_app = True
        elif response.status >= 400 and origin == client.origin.url and line not in declared:
            yield f"it names {url}, which answers {response.status}"
    if not names_the_app:
        yield f"it has no line Sitemap: {client.index_url}"
