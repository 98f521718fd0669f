"""The text of a robots.txt: its lines, its groups, and the crawlers that each is for."""

from __future__ import annotations

import re
import string
from collections import defaultdict
from functools import lru_cache
from urllib.parse import quote

from .access import Access

MAX_BYTES = 512_000  # Crawlers need read no more.
SEARCH_CRAWLERS = ("Googlebot", "Bingbot")

# Google goes by how a line's name starts, and forgives these slips.
_FIELDS = re.compile(
    r"(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<sitemap>site-?map)"
    r"|(?P<disallow>diss?all?ow|diasllow|disallaw)",
    re.IGNORECASE,
)
_NAME = re.compile(r"\*(?!\S)|[A-Za-z_-]*")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")


def crawler_name(value: str) -> str:
    """What counts of a User-agent line: "Googlebot/2.1" and "Googlebot Image" are "Googlebot"."""
    return next(_NAME.finditer(value))[0]


def read_line(line: str) -> tuple[str | None, str]:
    """The field, which is "agent", "allow", "disallow", "sitemap" or None, and its value."""
    line = line.partition("#")[0].strip()
    parts = line.split(":", 1) if ":" in line else line.split()
    field = _FIELDS.match(line) if len(parts) == 2 else None
    return (field.lastgroup, parts[1].strip()) if field else (None, "")


class RobotsTxt:
    def __init__(self, text: str) -> None:
        self.sitemaps: list[str] = []
        self._groups: dict[str, list[dict[str, list[str]]]] = defaultdict(list)
        self._access: dict[str, Access] = {}
        group: dict[str, list[str]] = defaultdict(list)
        text = text.encode()[:MAX_BYTES].decode("utf-8-sig", errors="ignore")
        for field, value in map(read_line, re.split(r"[\r\n]", text)):
            if field == "sitemap":
                self.sitemaps += filter(None, [value])
            elif field == "agent":
                group = defaultdict(list) if group else group  # Only a rule ends a list of names.
                self._groups[crawler_name(value).lower()].append(group)
            elif field:
                pattern = quote(value, safe=string.punctuation + " ")
                group[field].append(_ESCAPE.sub(lambda escape: escape[0].upper(), pattern))

    def access(self, *crawlers: str) -> Access:
        """By the groups of the first of these names that has any, else by those for all."""
        name = next((name for name in map(str.lower, crawlers) if name in self._groups), "*")
        if name not in self._access:
            groups = self._groups.get(name, [])
            allow, disallow = (
                [pattern for group in groups for pattern in group.get(field, ()) if pattern]
                for field in ("allow", "disallow")
            )
            self._access[name] = Access(allow, disallow)
        return self._access[name]


@lru_cache(maxsize=32)
def read_robots_txt(text: str) -> RobotsTxt:
    """Kept, since many rules take longer to compile than to apply to a whole file."""
    return RobotsTxt(text)
