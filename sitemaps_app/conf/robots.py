"""The robots.txt rules: read from the settings, written out, and applied to URLs."""

import logging
import re
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from protego import Protego

from ..protocol.entries.hints import number_within
from ..protocol.entries.text import one_line, quoted, several
from ..protocol.entries.urls import PATH_PUNCTUATION
from .origins import Origin
from .roots import SiteRoot, current_root
from .settings import setting

logger = logging.getLogger("sitemaps_app")

_AGENT = re.compile(r"\*|[A-Za-z0-9][A-Za-z0-9_ ./!-]*")


@dataclass
class Group:
    agent: str
    allow: list[str] = field(default_factory=list)
    disallow: list[str] = field(default_factory=list)
    crawl_delay: float | None = None

    def text(self, agent: str | None = None) -> str:
        lines = [f"User-agent: {agent or self.agent}"]
        lines += [f"Allow: {path}" for path in self.allow]
        # A group with no rule would run on into the next one.
        lines += [f"Disallow: {path}" for path in self.disallow] or ["Disallow:"]
        if self.crawl_delay is not None:
            lines.append(f"Crawl-delay: {self.crawl_delay:g}")
        return "".join(f"{line}\n" for line in lines)


class Rules:
    """One origin's rules. What is wrong goes to `faults`, since robots.txt must never fail."""

    def __init__(self, declared: Any) -> None:
        self.faults: list[str] = []
        self._groups: dict[str, Group] = {}
        declared = declared or {}
        if not isinstance(declared, Mapping):
            self.faults.append(f"it is a {type(declared).__name__}, not a dict")
            declared = {}
        for agent, rules in declared.items():
            name = str(agent).strip()
            if not _AGENT.fullmatch(name):
                self.faults.append(f"{quoted(agent)} is not a crawler's name or '*'")
            elif not isinstance(rules, Mapping):
                self.faults.append(f"the rules for {name!r} are not a dict")
            else:
                group = self._groups.setdefault(name.lower(), Group(name))
                for rule, value in rules.items():
                    self._add(group, rule, value)

    def text(self) -> str:
        return "\n".join(group.text() for group in self._groups.values()) or Group("*").text()

    def group_for(self, agent: str) -> Group:
        return self._groups.get(agent) or self._groups.get("*") or Group("*")

    def _add(self, group: Group, rule: object, value: object) -> None:
        kind = str(rule).strip().lower().replace("-", "_")
        where = f"{quoted(rule)} for {group.agent!r}"
        if kind == "crawl_delay":
            try:
                group.crawl_delay = None if value is None else number_within(value, 0, 86_400)
            except ValueError as error:
                self.faults.append(f"{where}: {error}")
        elif kind in ("allow", "disallow"):
            for path in filter(None, (str(path).strip() for path in several(value))):
                if not path.isprintable():
                    self.faults.append(f"{where}: {quoted(path)} holds a line break or the like")
                if path.startswith(("/", "*")):
                    pattern = quote(path, safe=PATH_PUNCTUATION + "?%[]", errors="replace")
                    getattr(group, kind).append(pattern if path[0] == "/" else f"/{pattern}")
                else:
                    self.faults.append(f"{where}: {quoted(path)} does not start with /")
        else:
            self.faults.append(f"{where} is not one of allow, disallow, crawl_delay")


class RulesUnavailable(Exception):  # noqa: N818
    """The function in SITEMAPS_ROBOTS failed, and it has never given this process any rules."""


# What the function last gave: by function, root worked for, and origin asked about.
_last_good: OrderedDict[tuple[int, SiteRoot, Origin], tuple[object, Rules]] = OrderedDict()
_MOST_REMEMBERED = 4_096


def call_for_rules(function: Callable[[Origin], Any], origin: Origin) -> Rules:
    if not isinstance(declared := function(origin), Mapping | None):
        raise ValueError(f"it gave a {type(declared).__name__}, not a dict")
    return Rules(declared)


def rules_for(origin: Origin) -> Rules:
    if not callable(declared := setting("SITEMAPS_ROBOTS")):
        return Rules(declared)
    root = current_root.get()
    try:
        rules = call_for_rules(declared, origin)
    except Exception as error:
        text = f"SITEMAPS_ROBOTS failed for {origin.url}: {one_line(error)}"
        logger.exception("%s", text)
        if root and (last := _last_good.get((id(declared), root, origin))):
            return last[1]
        raise RulesUnavailable(text) from error
    if root:
        # Holding the function keeps its id from being used again.
        _last_good[id(declared), root, origin] = declared, rules
        if len(_last_good) > _MOST_REMEMBERED:
            _last_good.popitem(last=False)
    return rules


def known_rules(root: SiteRoot) -> Rules | None:
    """The rules without a call to the user's function, which may need the origin's tenant."""
    if not callable(declared := setting("SITEMAPS_ROBOTS")):
        return Rules(declared)
    return _last_good.get((id(declared), root, root.origin), (None, None))[1]


class RobotsFilter:
    """Finds the URLs that the rules close to both Googlebot and Bingbot."""

    def __init__(self, origin: Origin, rules: Rules | None = None) -> None:
        rules = rules or rules_for(origin)
        groups = [rules.group_for("googlebot"), rules.group_for("bingbot")]
        self._root = f"{origin.url}/"
        self._parsers = [Protego.parse(group.text("*")) for group in groups]
        # Protego is slow next to the rest of a build. It is asked only about URLs that hold the
        # longest literal piece of some rule.
        self._clues = {
            unquote(max(reversed(re.split(r"[*$]", path)), key=len))
            for path in min((group.disallow for group in groups), key=len)
        }

    def closed(self, urls: Sequence[str | None]) -> list[int]:
        """The positions of the closed URLs."""
        if not self._clues or not self._suspect("\n".join(filter(None, urls))):
            return []
        return [position for position, url in enumerate(urls) if url and self.is_closed(url)]

    def is_closed(self, url: str) -> bool:
        return (
            self._suspect(url)
            and f"{url}/".startswith(self._root)
            and not any(parser.can_fetch(url, "*") for parser in self._parsers)
        )

    def _suspect(self, text: str) -> bool:
        text = unquote(text)
        return any(clue in text for clue in self._clues)


def robots_txt(origin: Origin, sitemaps: Sequence[str]) -> str:
    if setting("SITEMAPS_BLOCK_CRAWLERS"):
        return Group("*", disallow=["/"]).text()
    return rules_for(origin).text() + "\n" + "".join(f"Sitemap: {url}\n" for url in sitemaps)
