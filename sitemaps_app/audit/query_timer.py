"""Count a build's seconds and queries, and detect a query that runs for each row."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from ..formats.values import one_line
from ..rows.orm import on_each_statement
from .report import SourceStats

# With fewer, a repeated query may be chance.
MIN_REPEATS = 5


class QueryTimer:
    """Add up the cost of one source's build in its `SourceStats`."""

    def __init__(self, stats: SourceStats) -> None:
        self._stats = stats
        self._statements: Counter[str] = Counter()

    @contextmanager
    def running(self) -> Iterator[None]:
        with on_each_statement(self._count), self._timing(sign=1):
            yield

    def paused(self) -> AbstractContextManager[None]:
        """Stop the clock while the checks themselves run."""
        return self._timing(sign=-1)

    def forget_statements(self) -> None:
        self._statements.clear()

    def query_per_row(self, rows: int) -> str | None:
        """Describe the statement, if any, that ran for most of the rows since the last call."""
        sql, times = max(self._statements.items(), key=lambda pair: pair[1], default=("", 0))
        self.forget_statements()
        if rows < MIN_REPEATS or times < max(rows / 2, MIN_REPEATS):
            return None
        if sql.startswith("SELECT") and " FROM " in sql:  # The columns would fill the line.
            sql = "SELECT ... FROM " + sql.partition(" FROM ")[2]
        return f"{times:,} times for {rows:,} rows: {one_line(sql[:200])}"

    @contextmanager
    def _timing(self, sign: int) -> Iterator[None]:
        """Add the block's time to the total or, with -1, take it off again."""
        started = time.perf_counter()
        try:
            yield
        finally:
            self._stats.seconds += sign * (time.perf_counter() - started)

    def _count(self, sql: str) -> None:
        self._stats.queries += 1
        self._statements[sql] += 1
