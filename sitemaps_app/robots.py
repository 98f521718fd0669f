"""Turn SITEMAPS_ROBOTS into robots.txt, and find the URLs that its rules close."""

import logging
import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from django.conf import settings
from django.http.request import split_domain_port
from django.urls import get_script_prefix

from .conf import Origin, SiteRoot, current_root, setting
from .formats.robots_txt import SEARCH_CRAWLERS, crawler_name, read_line, read_robots_txt
from .formats.urls import PATH_PUNCTUATION
from .formats.values import number_within, one_line, quoted, several

logger = logging.getLogger("sitemaps_app")

DISALLOW_ALL = "User-agent: *\nDisallow: /\n"

_AGENT = re.compile(r"\*|[A-Za-z0-9][A-Za-z0-9_ ./!*-]*")


@dataclass
class Group:
    agents: tuple[str, ...] = ("*",)
    allow: list[str] = field(default_factory=list)
    disallow: list[str] = field(default_factory=list)
    crawl_delay: float | None = None
    lines: list[str] = field(default_factory=list)
    has_paths: bool = False  # Whether "allow" or "disallow" was given, even if empty.

    @property
    def crawlers(self) -> set[str]:
        return {crawler_name(agent).lower() or agent.lower() for agent in self.agents}

    def text(self) -> str:
        lines = [f"User-agent: {agent}" for agent in self.agents]
        lines += [f"Allow: {path}" for path in self.allow]
        # A group with no rule would run on into the next one.
        lines += [f"Disallow: {path}" for path in self.disallow] or ["Disallow:"]
        if self.crawl_delay is not None:
            lines.append(f"Crawl-delay: {self.crawl_delay:g}")
        return "".join(f"{line}\n" for line in lines + self.lines)


class Rules:
    """One origin's robots rules. Mistakes go to `faults`, since robots.txt must never fail."""

    def __init__(self, declared: Any) -> None:
        self.faults: list[str] = []
        self._groups: dict[frozenset[str], Group] = {}
        declared = declared or {}
        if not isinstance(declared, Mapping):
            self.faults.append(f"it is a {type(declared).__name__}, not a dict")
            declared = {}
        for key, rules in declared.items():
            names = self._names(key)
            if names and not isinstance(rules, Mapping):
                self.faults.append(f"the rules for {quoted(key)} are not a dict")
            elif names:
                group = self._groups.setdefault(frozenset(map(str.lower, names)), Group(names))
                for rule, value in rules.items():
                    self._add(group, rule, value)
        self._inherit_paths()

    @property
    def agents(self) -> list[str]:
        return [agent for group in self._groups.values() for agent in group.agents]

    def text(self) -> str:
        return "\n".join(group.text() for group in self._groups.values()) or Group().text()

    def for_crawler(self, name: str) -> Group:
        """Return the paths and the delay that one crawler obeys, as a group of its own."""
        groups = self._groups_naming(name) or self._groups_naming("*")
        delays = [group.crawl_delay for group in groups if group.crawl_delay is not None]
        return Group(
            agents=(name,),
            allow=[path for group in groups for path in group.allow],
            disallow=[path for group in groups for path in group.disallow],
            crawl_delay=max(delays, default=None),
        )

    def _groups_naming(self, crawler: str) -> list[Group]:
        return [group for group in self._groups.values() if crawler.lower() in group.crawlers]

    def _inherit_paths(self) -> None:
        """Copy the paths of "*" to groups that give none, as a named crawler ignores "*"."""
        with_paths = [group for group in self._groups.values() if group.has_paths]
        covered = {crawler for group in with_paths for crawler in group.crawlers}
        allow, disallow = [], []
        for group in with_paths:
            if "*" in group.agents:
                allow += group.allow
                disallow += group.disallow
        for group in self._groups.values():
            if not group.crawlers <= covered:
                group.allow, group.disallow = list(allow), list(disallow)

    def _names(self, key: object) -> tuple[str, ...]:
        names = []
        agents = key if isinstance(key, tuple) and key else (key,)
        for agent in agents:
            name = str(agent).strip()
            if _AGENT.fullmatch(name):
                names.append(name)
            else:
                advice = "; give several as a tuple" if "," in name else ""
                self.faults.append(f"{quoted(agent)} is not a crawler's name or '*'{advice}")
        return tuple(names)

    def _add(self, group: Group, rule: object, value: object) -> None:
        kind = str(rule).strip().lower().replace("-", "_")
        where = f"{quoted(rule)} for {quoted(', '.join(group.agents))}"
        if kind == "crawl_delay":
            try:
                group.crawl_delay = None if value is None else number_within(value, 0, 86_400)
            except ValueError as error:
                self.faults.append(f"{where}: {error}")
        elif kind in ("allow", "disallow"):
            group.has_paths = True
            getattr(group, kind).extend(self._patterns(value, where))
        elif kind == "lines":
            group.lines.extend(self._lines(value, where))
        else:
            self.faults.append(f"{where} is not one of allow, disallow, crawl_delay, lines")

    def _patterns(self, value: object, where: str) -> Iterator[str]:
        for path in (str(each).strip() for each in several(value)):
            if not path.isprintable():
                self.faults.append(f"{where}: {quoted(path)} holds a line break or the like")
            if path.startswith(("/", "*")):
                yield _pattern(path)
            elif path:
                self.faults.append(f"{where}: {quoted(path)} does not start with /")

    def _lines(self, value: object, where: str) -> Iterator[str]:
        for line in (str(each).strip() for each in several(value)):
            if not line.replace("\t", " ").isprintable():
                self.faults.append(f"{where}: {quoted(line)} holds a line break or the like")
            elif read_line(line)[0] in ("agent", "allow", "disallow"):
                fix = 'name crawlers in the key, and paths in "allow" or "disallow"'
                self.faults.append(f"{where}: {quoted(line)} would change the rules; {fix}")
            else:
                yield line


def _pattern(path: str) -> str:
    """Return a path as a rule spells it."""
    pattern = quote(path, safe=PATH_PUNCTUATION + "?%[]", errors="replace")
    return pattern if pattern.startswith("/") else f"/{pattern}"


class RulesUnavailable(Exception):  # noqa: N818
    """The function in SITEMAPS_ROBOTS failed, and it has never given this process any rules."""


# What the function last gave: by function, root worked for, and origin asked about.
_last_good: OrderedDict[tuple[int, SiteRoot, Origin], tuple[object, Rules]] = OrderedDict()
_MOST_REMEMBERED = 4_096


def call_for_rules(function: Callable[[Origin], Any], origin: Origin) -> Rules:
    declared = function(origin)
    if not isinstance(declared, Mapping | None):
        raise ValueError(f"it gave a {type(declared).__name__}, not a dict")
    return Rules(declared)


def rules_for(origin: Origin) -> Rules:
    declared = setting("SITEMAPS_ROBOTS")
    if not callable(declared):
        return Rules(declared)
    root = current_root.get()
    try:
        rules = call_for_rules(declared, origin)
    except Exception as error:
        text = f"SITEMAPS_ROBOTS failed for {origin.url}: {one_line(error)}"
        logger.exception("%s", text)
        last = _last_good.get((id(declared), root, origin)) if root else None
        if last:
            return last[1]
        raise RulesUnavailable(text) from error
    if root:
        # Holding the function keeps its id from being used again.
        _last_good[id(declared), root, origin] = declared, rules
        if len(_last_good) > _MOST_REMEMBERED:
            _last_good.popitem(last=False)
    return rules


def known_rules(root: SiteRoot) -> Rules | None:
    """Return the rules without calling the user's function, which may need the tenant."""
    declared = setting("SITEMAPS_ROBOTS")
    if not callable(declared):
        return Rules(declared)
    last = _last_good.get((id(declared), root, root.origin))
    return last[1] if last else None


class RobotsFilter:
    """Find the URLs that the rules close to both Googlebot and Bingbot."""

    def __init__(self, origin: Origin, rules: Rules | None = None) -> None:
        robots = read_robots_txt((rules or rules_for(origin)).text())
        self._origin = origin
        self._google, self._bing = map(robots.access, SEARCH_CRAWLERS)

    def closed(self, urls: Sequence[str | None]) -> list[int]:
        """Return the positions of the closed URLs."""
        return list(self._closed(urls))

    def closing_rule(self, url: str) -> str | None:
        """Return the `disallow` pattern that closes the URL to Googlebot, if it is closed."""
        return self._closed([url]).get(0)

    def _closed(self, urls: Sequence[str | None]) -> dict[int, str]:
        if not (self._google and self._bing):
            return {}
        paths = paths_on(self._origin, urls)
        closed = self._google.closed(paths)
        if closed and self._bing is not self._google:
            positions = list(closed)
            both = self._bing.closed([paths[position] for position in positions])
            return {positions[at]: closed[positions[at]] for at in both}
        return closed


def paths_on(origin: Origin, urls: Sequence[str | None]) -> list[str]:
    """Return the paths that rules are matched against; empty for another origin's URL."""
    root, start = f"{origin.url}/", len(origin.url)
    return [
        url[start:] if url and url.startswith(root) and "#" not in url else _path_on(root, url)
        for url in urls
    ]


def _path_on(root: str, url: str | None) -> str:
    page, mark, query = (url or "").partition("#")[0].partition("?")
    return f"/{page[len(root) :]}{mark}{query}" if f"{page}/".startswith(root) else ""


def robots_txt(rules: Rules, sitemaps: Sequence[str]) -> str:
    return rules.text() + "\n" + "".join(f"Sitemap: {url}\n" for url in sitemaps)


def noindex_robots_txt(rules: Rules, host: str) -> str:
    """Return the robots.txt of a blocked host whose responses say `noindex`.

    A search engine keeps a linked URL in its results unless it may fetch it and see that header.
    """
    folders = _file_folders(host)
    groups = [rules.for_crawler(name) for name in SEARCH_CRAWLERS]
    for group in groups:
        for folder in folders:
            _close_folder(group, folder)
    return "\n".join([*(group.text() for group in groups), DISALLOW_ALL])


def _file_folders(host: str) -> list[str]:
    """Return the host's folders of media and static files, which may not pass through Django."""
    folders = []
    for url in (settings.MEDIA_URL, settings.STATIC_URL):
        parts = urlsplit(str(url or ""))
        is_here = split_domain_port(parts.netloc)[0] in ("", split_domain_port(host)[0])
        is_root = parts.path in ("", "/", get_script_prefix())
        if is_here and not is_root:
            folders.append(_pattern(parts.path))
    return folders


def _close_folder(group: Group, folder: str) -> None:
    """Disallow a folder, so that none of the group's `allow` rules opens a file in it."""
    group.allow = [path for path in group.allow if not path.startswith(folder)]
    # The longest rule wins, and a star at the end changes nothing but the length.
    longest = max((len(path) for path in group.allow if "*" in path), default=0)
    rule = folder.ljust(longest + 1, "*")
    if rule not in group.disallow:
        group.disallow.append(rule)
