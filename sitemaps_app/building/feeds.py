"""Make a feed: a source's most recently changed entries."""

from collections.abc import Iterable, Iterator
from heapq import nlargest
from itertools import chain

from ..protocol import limits
from ..protocol.entries.columns import CleanEntry
from ..protocol.entries.dates import moment_of
from ..protocol.entries.text import clean_text
from ..protocol.writers.feeds import write_feed
from ..protocol.writers.packing import Packer
from ..rows.batch import Batch
from ..rows.cutting import ListRows
from .builder import Builder, BuiltFile


def make_feed(build: Builder, kind: str, url: str) -> BuiltFile:
    """A content with no entries means that there is no feed: no date is ever invented."""
    source = build.source
    count = min(source.feed_limit, limits.MAX_FEED_ENTRIES)
    listed = 0

    def candidates() -> Iterator[CleanEntry]:
        nonlocal listed
        batches, is_in_order = _batches(build, count, with_videos=kind == "mrss")
        found = 0
        for batch in batches:
            build.on_batch()
            for page in chain.from_iterable(build.lister.pages(batch)):
                listed += 1
                lastmod = page.lastmod or (page.news and page.news.publication_date)
                if lastmod and (page.videos or kind != "mrss"):
                    found += 1
                    yield page._replace(lastmod=lastmod)
            if is_in_order and found >= count:
                return

    pages = nlargest(count, candidates(), key=lambda page: moment_of(page.lastmod or ""))
    build.report(listed)
    if not pages:
        return BuiltFile(b"")
    title = clean_text(source.feed_title or "") or build.registration.name
    packer = Packer("", "", limit=1)
    if not packer.add(write_feed(kind, title, f"{source.origin.url}/", url, pages), 1):
        raise ValueError(f"The feed is over {limits.MAX_BYTES:,} bytes. Lower feed_limit.")
    body, digest = packer.finish()
    return BuiltFile(body, digest, packer.size, len(pages))


def _batches(build: Builder, count: int, *, with_videos: bool) -> tuple[Iterable[Batch], bool]:
    """The rows to look through, and whether the latest come first."""
    source, rows = build.source, build.rows
    # An Entry may bring its own date and videos, and news has its publication date.
    if source.entries is None and not isinstance(rows, ListRows):
        if with_videos and source.videos is None:
            return (), True
        if not build.registration.is_news:
            if source.lastmod is None:
                return (), True
            expression = build.lister.attributes.selection.expressions.get("lastmod")
            if expression is not None:
                # Where few rows have a video, the search ends at one file's worth.
                latest = rows.latest_first(expression, count, limits.MAX_ENTRIES)
                if latest is not None:
                    return latest, True
    return rows.batches(rows.space), False
