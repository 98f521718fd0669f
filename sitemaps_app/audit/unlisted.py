"""Find pages that may be indexed but are in no source: linked ones, and those of models."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

from django.apps import apps
from django.db import connections, router, transaction
from django.db.models import Model

from ..conf import Origin
from ..formats.urls import clean_location
from ..private_api import is_in_atomic_block
from ..sources import registry
from .client import PageClient, PageResponse, page_key
from .entry_table import EntryTable
from .kinds import Kind
from .pages import is_html, links_in, live_site_problems
from .report import Finding, Progress, Report
from .robots import ServedRobotsTxt
from .sample import Sample

MAX_LINKS = 100  # For each origin.
ROWS_FROM_EACH_END = 3


class UnlistedPages:
    """Find indexable pages that are in no source, on an origin whose sources were all read."""

    def __init__(
        self,
        client: PageClient,
        robots: ServedRobotsTxt,
        entries: EntryTable,
        report: Report,
        progress: Progress,
    ) -> None:
        self._client, self._robots, self._entries = client, robots, entries
        self._report, self._progress = report, progress
        self._links = Sample()
        # This app's own URLs belong in no source, and requesting them would fill the cache.
        self._own = re.compile(re.escape(client.index_url.removesuffix(".xml")) + r"(-[^/]+)?\.\w+")

    def close(self) -> None:
        self._links.close()

    def add_links(self, url: str, response: PageResponse) -> None:
        for link in links_in(url, response):
            if self._may_request(link) and not self._entries.lists(page_key(link)):
                self._links.add(page_key(link), url)

    def check_links(self) -> None:
        """Report the unlisted pages that listed pages link to."""
        links = dict(self._links.take(MAX_LINKS))
        for finding in self._report.findings(Kind.LOST_PAGE):
            links.pop(page_key(finding.url or ""), None)
        for url, page in links.items():
            if self._is_indexable(url):
                self._note(Kind.UNLISTED_PAGE, url, f"{page} links to it")

    def check_models(self, examples: dict[str, list[str]], *, render: bool) -> None:
        """Report each model that has an indexable page, and none of whose examples is listed."""
        for label, urls in examples.items():
            # A source of plain items, or of a related model, may list them.
            if any(self._entries.lists(page_key(url)) for url in urls):
                continue
            for url in urls:
                if not self._may_request(url.partition("?")[0]):
                    continue
                if not render or self._is_indexable(url):
                    cause = f"{label} has get_absolute_url() and rows, and no source lists them"
                    self._note(Kind.UNLISTED_MODEL, url, cause)
                    break

    def _may_request(self, url: str) -> bool:
        if "?" in url or self._own.match(url):
            return False
        return self._client.serves(url) and not self._robots.why_blocked(url)

    def _is_indexable(self, url: str) -> bool:
        response = self._client.get(url)
        self._progress("unlisted pages", 1)
        return is_html(response) and not any(live_site_problems(url, response))

    def _note(self, kind: Kind, url: str, cause: str) -> None:
        self._report.add(kind, Finding(self._client.origin.url, None, None, url, cause))


def model_examples(origin: Origin) -> dict[str, list[str]]:
    """Return a few URLs of each model that has no source. Call it in the origin's request."""
    seen = {_identity(each.model) for each in registry.sources.values() if each.model}
    examples = {}
    for model in apps.get_models():
        identity = _identity(model)
        if hasattr(model, "get_absolute_url") and identity not in seen:
            seen.add(identity)
            with suppress(Exception):  # Its table may be missing, or be another tenant's.
                examples[model._meta.label] = list(dict.fromkeys(_urls(model, origin)))
    return examples


def _identity(model: type[Model]) -> tuple[object, object]:
    """Return a value that a model shares with its proxies and children that have the same URLs."""
    table = model._meta.concrete_model or model
    parents = table._meta.get_parent_list()
    return parents[-1] if parents else table, getattr(model, "get_absolute_url", None)


def _urls(model: type[Model], origin: Origin) -> Iterator[str]:
    rows: Any = model._default_manager.all()
    alias = router.db_for_read(model)
    # On PostgreSQL, a failing query would spoil the caller's transaction.
    is_in_transaction = is_in_atomic_block(connections[alias])
    with transaction.atomic(alias) if is_in_transaction else nullcontext():
        for order in ("-pk", "pk"):
            for row in rows.order_by(order)[:ROWS_FROM_EACH_END]:
                with suppress(Exception):  # A draft may have no URL yet.
                    yield clean_location(row.get_absolute_url(), origin.url).partition("#")[0]
