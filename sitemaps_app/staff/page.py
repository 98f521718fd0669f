"""Show the staff page, with what the cache knows of each source, and handle its buttons."""

from __future__ import annotations

import re
import secrets
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.contrib.admin.views.main import ChangeList
from django.core.cache import caches
from django.core.cache.backends.dummy import DummyCache
from django.core.cache.backends.locmem import LocMemCache
from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseNotAllowed,
    HttpResponseRedirect,
    QueryDict,
)
from django.template.response import TemplateResponse
from django.utils.encoding import escape_uri_path
from django.utils.http import urlencode

from ..build.files import Address, BuiltFile
from ..cache import version_keys
from ..cache.files import file_at
from ..cache.groups import SourceGroups, stored_groups
from ..cache.plans import SourcePlan, stored_plan
from ..cache.records import CachedFile, Failure
from ..cache.store import DAY, File, Store, Unavailable
from ..cache.warm import CacheUnusable
from ..cache.writes import invalidate
from ..conf import listed_origins, setting
from ..robots import RulesUnavailable
from ..rows.ranges import KeyRange
from ..sitemap_request import SitemapRequest
from ..sources import registry
from ..sources.registry import Registration
from ..tenants import current_schema
from .lookup import LookupForm, Row, look_up
from .steps import BuildForm, build_some

# Each section that is shown costs a few calls to the cache.
MAX_SECTIONS = 1_000
MAX_GUESSED = 20  # Sections to look for in the cache when no plan lists them.
MAX_PROBLEMS = 10

_PROBLEM = re.compile(r"row '?(?P<row>.+?)'?: (?:(?P<loss>\w+) left out: )?(?P<reason>.*)")

_METHODS = ["GET", "HEAD", "POST"]


def staff_page(
    admin: ModelAdmin[Any], request: HttpRequest, extra_context: dict[str, Any] | None
) -> HttpResponse:
    """Show the sources and any look-up, or handle "Rebuild" or a step of "Build and count all"."""
    if request.method not in _METHODS:
        return HttpResponseNotAllowed(_METHODS)
    # One tenant's staff must not see another tenant's files.
    origins = {} if current_schema() else {origin.url: origin for origin in listed_origins()}
    sitemap_request = SitemapRequest(request, origins.get(request.GET.get("origin", "")))
    if request.method == "POST" and "stale" in request.POST:
        return _mark_stale(admin, sitemap_request)
    try:
        found = (
            _build_step(admin, sitemap_request)
            if "build" in request.GET
            else _overview_context(sitemap_request)
        )
    except (RulesUnavailable, CacheUnusable, Unavailable) as error:
        text = str(error)
        if isinstance(error, CacheUnusable) and sitemap_request.refusal:
            text = f"{sitemap_request.refusal} Or build the files with manage.py sitemap_build."
        admin.message_user(request, text, messages.ERROR)
        found = {"index_url": sitemap_request.root.index_url, "has_cache": True, "is_unknown": True}
    if found is None:
        return HttpResponseRedirect(_page_url(request))
    context = {
        **admin.admin_site.each_context(request),
        "title": "Sitemaps",
        "subtitle": None,
        "opts": admin.opts,
        "cl": _empty_changelist(admin, request),
        "origin": sitemap_request.origin.url,
        "origins": list(origins) if len(origins) > 1 else [],
        "page_url": _page_url(request),
        "typed": request.GET.get("url", ""),
        "uncached": secrets.token_hex(4),  # Added to links, to bypass the browser's cache.
        "is_cache_private": isinstance(caches[setting("SITEMAPS_CACHE")], LocMemCache),
        **found,
        **(extra_context or {}),
    }
    request.current_app = admin.admin_site.name
    response = TemplateResponse(request, "sitemaps_app/admin/sitemaps.html", context)
    if "next_step" in found:
        response["Refresh"] = f"0; url={found['next_step']}"
    return response


def _overview_context(sitemap_request: SitemapRequest) -> dict[str, Any]:
    query = sitemap_request.request.GET
    form = LookupForm(query, sitemap_request.origin) if "url" in query else None
    typed = (form.cleaned_data["url"], form.start) if form and form.is_valid() else None
    return sitemap_request.build(
        lambda store: {
            "form": form,
            "search": typed and look_up(store, *typed),
            **_sources_context(store),
        }
    )


def _build_step(admin: ModelAdmin[Any], sitemap_request: SitemapRequest) -> dict[str, Any] | None:
    """Run one step of a build. Return the template's context, or None after the last step."""
    request, form = sitemap_request.request, BuildForm(sitemap_request.request.GET)
    if not form.is_valid():
        for errors in form.errors.values():
            admin.message_user(request, " ".join(map(str, errors)), messages.ERROR)
        return None
    only = form.cleaned_data["only"]
    chosen = [
        each for each in registry.sources_on(sitemap_request.origin) if only in ("", each.name)
    ]
    found: dict[str, Any] = sitemap_request.build(
        lambda store: {"progress": build_some(store, chosen, form.start), **_sources_context(store)}
    )
    if progress := found["progress"]:
        step = {"build": 1, "only": only or None, **vars(progress.cursor)}
        return {**found, "next_step": _page_url(request, **step)}
    if failing := [name for name in found["failing"] if only in ("", name)]:
        text = f"Finished, but this could not be built: {', '.join(failing)}."
        admin.message_user(request, text, messages.WARNING)
    else:
        admin.message_user(request, f"Finished building {only or 'all'}.", messages.SUCCESS)
    return None


def _mark_stale(admin: ModelAdmin[Any], sitemap_request: SitemapRequest) -> HttpResponse:
    """Handle "Rebuild". The build follows a redirect, since `invalidate()` waits for a commit."""
    request = sitemap_request.request
    try:
        name = registry.named(request.POST["stale"]).name
    except LookupError as error:
        admin.message_user(request, str(error), messages.ERROR)
        return HttpResponseRedirect(_page_url(request))
    invalidate(name)
    # A cache's key function may give the origin other keys than this request has.
    with suppress(Unavailable):
        key = version_keys.whole_source(name)
        sitemap_request.as_origin(lambda root, cache: cache.delete_many([key]))
    # Not in the form's action: after an expired login, the admin opens that URL with a GET.
    if "build" in request.POST:
        return HttpResponseRedirect(_page_url(request, build=1, only=name))
    text = f"Each file of {name} will be rebuilt when it is next asked for."
    admin.message_user(request, text, messages.SUCCESS)
    return HttpResponseRedirect(_page_url(request))


def _sources_context(store: Store) -> dict[str, Any]:
    sources = [SourceState(store, each) for each in registry.sources_on(store.root.origin)]
    has_cache = store.cache.is_up and not isinstance(caches[setting("SITEMAPS_CACHE")], DummyCache)
    return {
        "index_url": store.root.index_url,
        "sources": sorted(sources, key=lambda source: (not source.failure, not source.problems)),
        "entries": sum(source.entries for source in sources),
        "problem_count": sum(source.problem_count for source in sources),
        "is_partial": any(source.is_partial or not source.is_counted for source in sources),
        "failing": [source.name for source in sources if source.failure],
        "has_cache": has_cache,
        "can_build": has_cache and store.cache.usable,
    }


def _page_url(request: HttpRequest, **query: Any) -> str:
    query = {"origin": request.GET.get("origin") or None, **query}
    text = urlencode({name: value for name, value in query.items() if value is not None})
    return escape_uri_path(request.path) + (f"?{text}" if text else "")


def _empty_changelist(admin: ModelAdmin[Any], request: HttpRequest) -> ChangeList:
    """Return a ChangeList for the admin's templates and for themes that expect one."""
    request = copy(request)
    request.GET = QueryDict()  # ChangeList would take the page's parameters for filters.
    return admin.get_changelist_instance(request)


class SourceState:
    """What the cache knows of a source. Nothing here builds a file or runs the source's queries."""

    def __init__(self, store: Store, registration: Registration) -> None:
        self._store, self._registration = store, registration
        groups = stored_groups(store, registration)
        plans = [stored_plan(store, group) for group in groups]
        known: list[CachedFile[Any]] = list(filter(None, plans))
        if registration.has_groups:
            known += filter(None, [store.load(SourceGroups(registration))])
        is_planned = bool(known) and all(plans)
        sections = [
            Address(group, section.key_range)
            for group, plan in zip(groups, plans, strict=True)
            for section in (plan.content.sections if plan else ())
        ]
        self._emptied_at = known[0].built if is_planned and not sections else 0
        main_file = self._file(Address(registration))
        self.name = registration.name
        self.url = store.root.index_url if registration.read_mapping else main_file.url
        self.files = list(map(self._file, sections[:MAX_SECTIONS]))
        self.unshown = len(sections) - len(self.files)
        self.file_count = len(sections) if is_planned else None
        # An old plan may lack a file, and says nothing of whether a source is still empty.
        is_plan_fresh = is_planned and not any(plan.is_changed for plan in known)
        if not sections and not is_plan_fresh and (guessed := self._guess_sections()):
            self.files, self.file_count = guessed, None
        failures = [file.failure for file in (main_file, *self.files)]
        unserved: list[File[Any]] = [
            SourceGroups(registration),
            *map(SourcePlan, groups[:MAX_SECTIONS]),
        ]
        failures += [store.failure(file, within=DAY) for file in unserved]
        if self._prefers_main_file(main_file, is_plan_fresh):
            self.files, self.file_count, self.unshown, is_plan_fresh = [main_file], 1, 0, True

        copies = [file.cached for file in self.files if file.cached]
        self.built_count = len(copies)
        self.is_partial = bool(copies) and len(copies) != self.file_count
        self.entries = sum(cached.content.entries for cached in copies)
        self.problem_count = sum(cached.content.problem_count for cached in copies)
        texts = [text for cached in copies for text in cached.content.first_problems]
        self.problems = list(dict.fromkeys(map(self._problem, texts[:MAX_PROBLEMS])))
        self.has_more_problems = self.problem_count > len(texts[:MAX_PROBLEMS])
        self.built = min((file.built for file in self.files if file.built), default=None)

        # The main file and the sections record failures separately. A later build clears both.
        last_built = min(
            (file.cached.built if file.cached else 0 for file in self.files), default=0
        )
        current_failures = [
            each for each in failures if each and each.at >= max(last_built, self._emptied_at)
        ]
        self.failure = max(current_failures, key=lambda failure: failure.at, default=None)
        self.failed = datetime.fromtimestamp(self.failure.at, UTC) if self.failure else None

        is_fresh = is_plan_fresh and not any(cached.is_changed for cached in copies)
        if self.failure:
            self.state = "Failing"
        elif self.is_partial:
            self.state = "Partly built"
        elif not copies and self.file_count != 0:
            self.state = "Not built yet"
        elif not is_fresh:
            self.state = "Out of date"
        else:
            self.state = "Up to date" if self.entries else "Empty"
        self.is_counted = bool(copies) or self.state == "Empty"

    def _load(self, address: Address) -> CachedFile[BuiltFile] | None:
        """Return the cached file, unless it was built before the source became empty."""
        cached = self._store.load(file_at(address), with_body=False)
        return cached if cached and cached.built >= self._emptied_at else None

    def _file(self, address: Address) -> FileState:
        store = self._store
        cached, failure = self._load(address), store.failure(file_at(address), within=DAY)
        if cached and failure and cached.built > failure.at:
            failure = None
        return FileState(address.url(store.root), cached, failure)

    def _guess_sections(self) -> list[FileState]:
        """Find cached sections without a plan, as a crawler may fetch one before the index."""
        size = self._registration.section_size
        key_ranges = (KeyRange(n * size + 1, (n + 1) * size) for n in range(MAX_GUESSED))
        addresses = (Address(self._registration, key_range) for key_range in key_ranges)
        return [self._file(address) for address in addresses if self._load(address)]

    def _prefers_main_file(self, main_file: FileState, is_plan_fresh: bool) -> bool:
        """Return True if the main file's cached copy says more than those of the sections.

        A source that fits one file is cached twice: as its main file, and as its only section.
        """
        if not main_file.cached or main_file.cached.content.is_index:
            return False
        copies = [file.cached for file in self.files if file.cached]
        if (
            is_plan_fresh
            and len(copies) == len(self.files)
            and not any(c.is_changed for c in copies)
        ):
            return False
        if is_plan_fresh and len(self.files) > 1 and main_file.cached.is_changed:
            return False
        return not main_file.cached.is_changed or all(
            each.built < main_file.cached.built for each in copies
        )

    def _problem(self, text: str) -> RowProblem:
        if not (match := _PROBLEM.fullmatch(text)):
            return RowProblem("", None, text)
        model = self._registration.model
        row = Row(model, match["row"]) if model else match["row"]
        return RowProblem(row, match["loss"], match["reason"])


@dataclass(frozen=True)
class FileState:
    url: str
    cached: CachedFile[BuiltFile] | None
    failure: Failure | None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def built(self) -> datetime | None:
        return datetime.fromtimestamp(self.cached.built, UTC) if self.cached else None

    @property
    def state(self) -> str:
        if self.cached and not self.cached.is_changed:
            return "Up to date"
        return "Failing" if self.failure else "Out of date" if self.cached else "Not built yet"


class RowProblem(NamedTuple):
    row: Row | str
    loss: str | None
    reason: str

    @property
    def has_no_address(self) -> bool:
        return self.reason.startswith("location:")
