"""Define what the parsers find in a file of the baseline."""

from typing import Literal, NamedTuple

# A "link" is the target of an hreflang link. A "file" is listed by an index, and an "entry point"
# is named by a Sitemap line in robots.txt.
Role = Literal["page", "link", "file", "entry point", "invalid"]

NEWS_TAGS = "Google News tags"


class ParsedURL(NamedTuple):
    role: Role
    text: str  # The URL as it is written. For an invalid entry, what is wrong with it.
    # What a page has besides its URL: any of "images", "videos", "hreflang links" and NEWS_TAGS.
    extras: frozenset[str] = frozenset()
    lastmod: str = ""  # As it is written.
