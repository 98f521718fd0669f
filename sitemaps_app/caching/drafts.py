"""Keep the finished part of a plan, so that one too long for a request is made by several."""

from __future__ import annotations

import time

from ..building.planning import Plan
from . import records
from .dependencies import Dependencies
from .records import CachedFile
from .store import RETRY_SECONDS, File, Store, Unfinished


class Draft:
    def __init__(self, file: File[Plan], store: Store, dependencies: Dependencies) -> None:
        self._file, self._store, self._dependencies = file, store, dependencies
        self._key = f"{store.key(file.key)}:draft"
        self._is_stored = False
        self._unsaved = 0  # Blocks.

    def resume(self, still_good: Plan | None) -> Plan | None:
        """The blocks that need no planning.

        A draft counts even if rows have changed since, or a busy table would never get a plan. It
        brings its old tokens, so the finished plan is then stale, and the next request mends it.
        """
        store, dependencies = self._store, self._dependencies
        if store.deadline is None:
            return still_good
        draft = records.load_file(store.cache, [self._key], Plan, with_body=True)
        self._is_stored = draft is not None
        oldest = dependencies.previous.built if dependencies.previous else 0
        if draft is None or draft.built < max(oldest, time.time() - self._file.lifetime):
            return still_good
        dependencies.rely_on(draft)
        dependencies.follows_cost = False  # This request does only the last of the work.
        if not store.tokens_valid(draft.tokens):
            dependencies.expire_by(time.time() + RETRY_SECONDS)
        end = max(span.high for span in draft.content.blocks)
        rest = still_good.blocks.items() if still_good else ()
        return Plan(
            draft.content.capacity,
            {**draft.content.blocks, **{span: block for span, block in rest if span.low > end}},
        )

    def checkpoint(self, plan: Plan) -> None:
        """Before each further block. Raises Unfinished once the request has had its time."""
        deadline, noted = self._store.deadline, self._dependencies
        if deadline is None or not self._store.cache.usable:
            return
        is_late = self._unsaved > 0 and time.monotonic() >= deadline
        # Each save writes all the blocks, so a long plan is saved less often.
        if is_late or self._unsaved > len(plan.blocks) // 50:
            expires = min(noted.expires, noted.unsure_until or noted.expires)
            file = CachedFile(plan, noted.built, expires, 0, 0, noted.tokens)
            records.save_file(self._store.cache, self._key, file, self._file.lifetime)
            self._is_stored, self._unsaved = True, 0
        # With a cache that keeps nothing, the next request would get no further.
        if is_late and self._store.cache.get(self._key):
            raise Unfinished(f"{self._file.label} is not finished. The next request goes on.")
        self._unsaved += 1

    def discard(self) -> None:
        if self._is_stored:
            self._store.cache.delete_many([self._key])
