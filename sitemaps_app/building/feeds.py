"""Make a feed: a source's most recently changed entries."""

from collections.abc import Iterable, Iterator
from heapq import nlargest

from ..protocol import limits
from ..protocol.entries.columns import CleanEntry
from ..protocol.entries.dates import moment_of
from ..protocol.entries.text import clean_text
from ..protocol.writers.feeds import FeedFormat, write_feed
from ..protocol.writers.packing import Packer
from ..rows.batch import Batch
from ..rows.cutting import ListRows
from .builder import Builder, BuiltFile


def build_feed(builder: Builder, form: FeedFormat, url: str) -> BuiltFile:
    """A file with no entries means that there is no feed: no date is ever invented."""
    source = builder.source
    count = min(source.feed_limit, limits.MAX_FEED_ENTRIES)
    listed = 0

    def candidates() -> Iterator[CleanEntry]:
        nonlocal listed
        batches, is_in_order = _batches(builder, count, with_videos=form.needs_videos)
        found = 0
        for batch in batches:
            builder.on_batch()
            for entry in builder.lister.each_entry([batch]):
                listed += 1
                lastmod = entry.lastmod or (entry.news and entry.news.publication_date)
                if lastmod and (entry.videos or not form.needs_videos):
                    found += 1
                    yield entry._replace(lastmod=lastmod)
            if is_in_order and found >= count:
                return

    entries = nlargest(count, candidates(), key=lambda entry: moment_of(entry.lastmod or ""))
    raised = builder.report(listed)
    if not entries:
        return BuiltFile(raised=raised)
    title = clean_text(source.feed_title or "") or builder.registration.name
    packer = Packer("", "", limit=1)
    if not packer.add(write_feed(form, title, f"{source.origin.url}/", url, entries), 1):
        raise ValueError(f"The feed is over {limits.MAX_BYTES:,} bytes. Lower feed_limit.")
    body, digest = packer.finish()
    return BuiltFile(body, digest, packer.size, len(entries), raised=raised, rows=listed)


def _batches(builder: Builder, count: int, *, with_videos: bool) -> tuple[Iterable[Batch], bool]:
    """The rows to look through, and whether the latest come first."""
    source, rows = builder.source, builder.rows
    # An Entry may bring its own date and videos, and news has its publication date.
    if not builder.lister.makes_entries and not isinstance(rows, ListRows):
        if with_videos and source.videos is None:
            return (), True
        if not builder.lister.attributes.is_declared("publication_date"):
            if source.lastmod is None:
                return (), True
            expression = builder.lister.date_expression()
            # The database would break a method's ties in another order.
            if expression is not None and not callable(source.lastmod):
                # Where few rows have a video, the search ends at one file's worth.
                builder.lister.verify(rows.space)
                latest = builder.rows.latest_first(expression, count, limits.MAX_ENTRIES)
                if latest is not None:
                    return latest, True
    return builder.lister.all_batches(), False
