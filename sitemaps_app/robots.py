"""The robots.txt rules: read from the settings, written out, and applied to URLs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from protego import Protego

from .conf import setting
from .entries.hints import number_within
from .entries.text import quoted, several
from .entries.urls import PATH_PUNCTUATION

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
    """SITEMAPS_ROBOTS. What is wrong in it goes to `faults`, since robots.txt must never fail."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self._groups: dict[str, Group] = {}
        declared = setting("SITEMAPS_ROBOTS") or {}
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


class Gate:
    """Finds the URLs that the rules close to both Googlebot and Bingbot."""

    def __init__(self, origin: str) -> None:
        rules = Rules()
        groups = [rules.group_for("googlebot"), rules.group_for("bingbot")]
        self._root = f"{origin}/"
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


def robots_txt(sitemaps: Sequence[str]) -> str:
    if setting("SITEMAPS_BLOCK_CRAWLERS"):
        return Group("*", disallow=["/"]).text()
    return Rules().text() + "\n" + "".join(f"Sitemap: {url}\n" for url in sitemaps)
