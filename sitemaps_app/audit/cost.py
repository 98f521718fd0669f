"""What a source costs to build, and what would make it cheaper."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

from django.urls import Resolver404, get_script_prefix, resolve

from ..building.builder import Builder
from ..protocol.entries.text import one_line
from ..rows.statements import on_each_statement
from .report import SourceStats

# Below these, a pattern may be chance, and a faster way would save nothing.
FEWEST_REPEATS = 5
FEWEST_ROWS_FOR_ROUTE = 1_000


class Meter:
    def __init__(self, stats: SourceStats) -> None:
        self._stats = stats
        self._statements: Counter[str] = Counter()

    @contextmanager
    def running(self) -> Iterator[None]:
        with on_each_statement(self._count), self._timing(1):
            yield

    def paused(self) -> AbstractContextManager[None]:
        """For the time that the checks themselves take."""
        return self._timing(-1)

    def forget_statements(self) -> None:
        self._statements.clear()

    def query_per_row(self, rows: int) -> str | None:
        """The statement that ran for most of the `rows` read since the last call, if one did."""
        sql, times = max(self._statements.items(), key=lambda pair: pair[1], default=("", 0))
        self.forget_statements()
        if rows < FEWEST_REPEATS or times < max(rows / 2, FEWEST_REPEATS):
            return None
        _, word, tables = sql.partition(" FROM ")
        shown = f"SELECT ...{word}{tables}" if word and sql.startswith("SELECT") else sql
        return f"{times:,} times for {rows:,} rows: {one_line(shown[:200])}"

    @contextmanager
    def _timing(self, sign: int) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._stats.seconds += sign * (time.perf_counter() - started)

    def _count(self, sql: str) -> None:
        self._stats.queries += 1
        self._statements[sql] += 1


def way_of_building(builder: Builder) -> tuple[str, dict[str, str]]:
    """What is read for each row, and what stands in the way of reading columns alone."""
    lister = builder.lister
    if builder.rows.queryset is None:
        return "items", {}
    obstacles = dict(lister.attributes.obstacles)
    if builder.source.entries is not None:
        obstacles = {"entries": "it is never replaced by columns"}
    return "instances" if lister.selection.items else "columns", obstacles


def route_for(builder: Builder, url: str, rows: int) -> str | None:
    """The Route that could stand for a `location` that is now called for each row."""
    is_called = "location" in builder.lister.attributes.obstacles and builder.source.entries is None
    if not is_called or builder.rows.queryset is None or rows < FEWEST_ROWS_FOR_ROUTE:
        return None
    try:
        match: Any = resolve("/" + unquote(urlsplit(url).path).removeprefix(get_script_prefix()))
    except Resolver404:
        return None
    if match.url_name and match.captured_kwargs:
        pairs = ", ".join(f'"{name}": F("{name}")' for name in match.captured_kwargs)
        return f'Route("{match.view_name}", kwargs={{{pairs}}})'
    if match.url_name and match.args:
        return f'Route("{match.view_name}", args=[{", ".join("F(...)" for _ in match.args)}])'
    return None
