"""The rows of a `Sitemap` that does its own paging: the dicts that its `get_urls()` gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from django.db import Error as DatabaseError
from django.db.models import Model

from ..protocol import limits
from ..rows.batch import Batch
from ..rows.blocks import Span
from ..rows.cutting import Positioned
from ..rows.pacing import BATCH_SIZE

# Page n is part n. It has more keys than a file has entries, since nothing binds get_urls() to a
# limit: a page that gives too many is cut like any other overflow.
KEYS_PER_PAGE = 32 * limits.MAX_ENTRIES


class PagedRows(Positioned):
    """To the planner every page is full, so it neither joins two nor has to read one."""

    def __init__(self, count_pages: Callable[[], int], read: Callable[[int], Any]) -> None:
        self._count_pages = count_pages

        @lru_cache(maxsize=1)
        def page(number: int) -> Sequence[Any]:
            if len(urls := list(read(number))) > KEYS_PER_PAGE:
                raise ValueError(f"get_urls() gave over {KEYS_PER_PAGE:,} URLs. Split it in pages.")
            return urls

        self._page = page

    @cached_property
    def count(self) -> int:
        return self._count_pages() * KEYS_PER_PAGE

    def has(self, span: Span) -> bool:
        if not super().has(span):
            return False
        try:
            return next(self.batches(span, 1), None) is not None
        except DatabaseError:
            raise
        except Exception:  # Raised here, one bad page would hold up the source's other pages.
            return True

    def batches(self, span: Span, size: int | None = None) -> Iterator[Batch]:
        size = size or BATCH_SIZE
        key, high, _ = self._clip(span)
        while key <= high:
            index, offset = divmod(key - 1, KEYS_PER_PAGE)
            urls = self._page(index + 1)[offset : offset + min(size, high - key + 1)]
            if urls:
                yield Batch(range(key, key + len(urls)), list(map(_row_name, urls)), urls, {})
            key += len(urls) or KEYS_PER_PAGE - offset


def _row_name(url: Any) -> Any:
    if not isinstance(url, Mapping):
        return url
    item = url.get("item")
    return item.pk if isinstance(item, Model) else url.get("location")
