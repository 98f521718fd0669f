"""Pages that exist and are in no source: those that listed pages link to, and whole models'."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from typing import Any

from django.apps import apps
from django.db import connections, router, transaction
from django.db.models import Model

from ..conf.origins import Origin
from ..protocol.entries.urls import clean_location
from ..sources import registry
from .entry_table import EntryTable
from .kinds import Kind
from .pages import is_html, links_in, page_faults
from .report import Finding, Report
from .robots import ServedRules
from .sample import Sample
from .spelling import page_key
from .visitor import Answer, Visitor

MOST_LINKS = 100  # For each origin.
ROWS_FROM_EACH_END = 3


class Unlisted:
    """For one origin, of which every source has been read."""

    def __init__(
        self,
        visitor: Visitor,
        robots: ServedRules,
        entries: EntryTable,
        report: Report,
        progress: Callable[[str, int], object],
    ) -> None:
        self._visitor, self._robots, self._entries = visitor, robots, entries
        self._report, self._progress = report, progress
        self._links = Sample()
        # The app's own files and pages belong in no source, and a request would fill the cache.
        self._own = re.compile(
            re.escape(visitor.index_url.removesuffix(".xml")) + r"(-[^/]+)?\.\w+"
        )

    def close(self) -> None:
        self._links.close()

    def see(self, url: str, answer: Answer) -> None:
        for link in links_in(url, answer):
            if self._may_request(link) and not self._entries.lists(page_key(link)):
                self._links.add(page_key(link), url)

    def judge_links(self) -> None:
        links = dict(self._links.take(MOST_LINKS))
        for finding in self._report.findings(Kind.LOST_PAGE):
            links.pop(page_key(finding.url or ""), None)
        for url, page in links.items():
            if self._is_indexable(url):
                self._note(Kind.UNLISTED_PAGE, url, f"{page} links to it")

    def judge_models(self, examples: dict[str, list[str]], *, render: bool) -> None:
        for label, urls in examples.items():
            # A source of plain items, or of a related model, may list them.
            if not any(self._entries.lists(page_key(url)) for url in urls):
                pages = (url for url in urls if self._may_request(url.partition("?")[0]))
                if url := next(filter(self._is_indexable, pages) if render else pages, None):
                    cause = f"{label} has get_absolute_url() and rows, and no source lists them"
                    self._note(Kind.UNLISTED_MODEL, url, cause)

    def _may_request(self, url: str) -> bool:
        if "?" in url or self._own.match(url):
            return False
        return self._visitor.serves(url) and not self._robots.objection(url)

    def _is_indexable(self, url: str) -> bool:
        answer = self._visitor.get(url)
        self._progress("unlisted pages", 1)
        return is_html(answer) and not any(page_faults(url, answer, ()))

    def _note(self, kind: Kind, url: str, cause: str) -> None:
        self._report.add(kind, Finding(self._visitor.origin.url, None, None, url, cause))


def model_examples(origin: Origin) -> dict[str, list[str]]:
    """A few URLs of each model that has no source. To be called as the origin."""
    seen = {_pages_of(each.model) for each in registry.sources.values() if each.model}
    examples = {}
    for model in apps.get_models():
        if hasattr(model, "get_absolute_url") and (pages := _pages_of(model)) not in seen:
            seen.add(pages)
            with suppress(Exception):  # Its table may be missing, or be another tenant's.
                examples[model._meta.label] = list(dict.fromkeys(_urls(model, origin)))
    return examples


def _pages_of(model: type[Model]) -> tuple[object, object]:
    """The same for a proxy or a child that gives its rows no other URLs."""
    table = model._meta.concrete_model or model
    return [table, *table._meta.get_parent_list()][-1], getattr(model, "get_absolute_url", None)


def _urls(model: type[Model], origin: Origin) -> Iterator[str]:
    rows: Any = model._default_manager.all()
    alias = router.db_for_read(model)
    # On PostgreSQL, a failing query would spoil the caller's transaction.
    with transaction.atomic(alias) if connections[alias].in_atomic_block else nullcontext():
        for order in ("-pk", "pk"):
            for row in rows.order_by(order)[:ROWS_FROM_EACH_END]:
                with suppress(Exception):  # A draft may have no URL yet.
                    yield clean_location(row.get_absolute_url(), origin.url).partition("#")[0]
