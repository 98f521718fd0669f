"""The first and the last page of each of a source's parts, which tell a visitor what it covers."""

from __future__ import annotations

import json
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote, urlsplit

from ..building.addresses import Address
from ..building.builder import BuiltFile
from ..caching.dependencies import Dependencies
from ..caching.sections import SourceFile, SourcePlan
from ..caching.store import Store
from ..listing.lister import Lister
from ..protocol.entries.columns import CleanEntry
from ..rows.blocks import Span
from ..rows.cutting import OffsetRows

MOST_PARTS = 200  # Each costs three queries.
MOST_PARTS_BY_OFFSET = 10  # There, each query also passes over all the rows before it.
_ROWS = 5  # Read at each end, as some may not be listed.
_NAME_LENGTH = 80


@dataclass(frozen=True)
class PartEnds(SourceFile[BuiltFile]):
    """JSON: for the name of each part's address, the names of the two pages."""

    content_type = BuiltFile
    name = "ends of its parts"

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        lister = self.open(store, dependencies, titles=True).lister
        lister.verify(lister.rows.space)
        plan = store.get(SourcePlan(self.registration))
        dependencies.rely_on(plan)
        spans = [section.span for section in plan.content.sections]
        most = MOST_PARTS_BY_OFFSET if isinstance(lister.rows, OffsetRows) else MOST_PARTS
        ends = {}
        for span in spans if len(spans) <= most else ():
            store.leases.renew()
            ends[Address(self.registration, span).name] = _ends(lister, span)
        return BuiltFile(json.dumps(ends).encode())


def _ends(lister: Lister, span: Span) -> list[str]:
    def entries(span: Span) -> list[CleanEntry]:
        return list(lister.each_entry(islice(lister.rows.batches(span, _ROWS), 1)))

    if (last_key := lister.rows.last_key(span)) is None:
        return []
    head = entries(span)
    tail = entries(span._replace(low=max(span.low, last_key - _ROWS + 1), high=last_key))
    if not (head and tail):
        return []
    last = next(entry for entry in tail if entry.key == tail[-1].key)  # In its first language.
    return [_name(head[0]), _name(last)]


def _name(entry: CleanEntry) -> str:
    name = entry.title or unquote(urlsplit(entry.location).path)
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 1]}…"
