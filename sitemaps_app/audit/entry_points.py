"""Check that the old sitemap addresses which search engines know still lead to a sitemap."""

from __future__ import annotations

import json
import re
from urllib.parse import quote, unquote, urlsplit

from ..conf import SiteRoot
from ..sources import registry
from .baseline.parsing import is_web_page
from .client import PageClient
from .kinds import Kind
from .pages import MAX_REDIRECTS, redirect_target
from .report import Finding, Report


def check_entry_point(url: str, root: SiteRoot, client: PageClient, report: Report) -> None:
    """Report an address that the baseline was read from, or its robots.txt named, if it is gone."""
    if problem := _problem_at(url, client, report):
        cause = f"search engines know the sitemap by this address, and {problem}"
        finding = Finding(root.origin.url, None, None, url, cause, _redirect_for(url, root))
        report.add(Kind.LOST_SITEMAP, finding)


def _problem_at(first_url: str, client: PageClient, report: Report) -> str | None:
    """Follow any redirects, and say what is wrong with the last answer."""
    url, subject = first_url, "it"
    for _ in range(MAX_REDIRECTS + 1):
        if not client.serves(url):
            return None
        response = client.get_unless_ours(url)
        if response is None:
            return None if _is_own_file(url, client, report) else f"{subject} names no source"
        if response.status >= 400:
            return f"{subject} answers {response.status}"
        target = redirect_target(url, response)
        if target is None:
            return f"{subject} gives a web page" if is_web_page(response.text) else None
        url = target
        subject = f"it redirects to {url.partition('?')[0]}, which"
    return "it redirects in a loop"


def _is_own_file(url: str, client: PageClient, report: Report) -> bool:
    """Return False for a name that the app's view takes only to answer 404, as with a mapping."""
    stem = f"{client.index_url.removesuffix('.xml')}-"
    if not url.startswith(stem):
        return True
    names = {stats.source for stats in report.stats_by_source if stats.origin == client.origin.url}
    names |= {source.name for source in registry.sources_on(client.origin)}
    # After the name come a suffix, or else a section such as -2, -1to6250, -n9to0 or -x40tox7f.
    rest = r"(\.|-[nx]?\d|-x[a-f])"
    return any(re.match(re.escape(stem + quote(name)) + rest, url) for name in names)


def _redirect_for(url: str, root: SiteRoot) -> str:
    """Return a URL pattern that redirects the address to the index, as a line of Python."""
    route = unquote(urlsplit(url).path).removeprefix(root.script_name).removeprefix("/")
    literal = json.dumps(route, ensure_ascii=not route.isprintable())
    view = 'RedirectView.as_view(pattern_name="sitemaps_app:index", permanent=True)'
    return f"path({literal}, {view}),"
