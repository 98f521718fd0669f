"""Check and normalise a batch's attribute values, and make its entries in the active language."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

from django.core.files.storage import FileSystemStorage
from django.db.models.fields.files import FieldFile, ImageFieldFile
from django.utils.translation import get_language

from ..conf import Origin, site_language, site_locale
from ..formats import limits
from ..formats.entries import CleanEntry, EntryColumns, News, Tag, clean_video
from ..formats.urls import clean_location, clean_plain_paths, clean_public_url, clean_url
from ..formats.values import clean_link_code, clean_news_language, is_too_early, moment_of, several
from ..robots import RobotsFilter
from ..rows.batch import ENTRY, FAILED, Batch, limit_values
from ..rows.columns import StoredFile
from ..sources.base import ATTRIBUTES, Route, operands
from .attributes import Attributes
from .deadline import in_time
from .login import behind_login
from .reverse import refuse_nulls, reverse_one

# Nothing in these needs quoting, and no "." or ".." or "//" would be resolved.
_is_plain_name = re.compile(r"[\w-]++(?:[./][\w-]++)*+", re.ASCII).fullmatch

# Their URL depends only on their storage and name. That of a subclass may not.
_STORED_FILES = (StoredFile, FieldFile, ImageFieldFile)

LINKS = "links"  # A column of dicts that a row's languages share, filled in once all are known.


class Cleaner:
    """Make entries for one origin, leaving out and reporting the values that are bad."""

    def __init__(self, attributes: Attributes, origin: Origin) -> None:
        self._attributes = attributes
        self._problems = attributes.problems
        self._kind, self._origin = attributes.kind, origin
        self._robots = RobotsFilter(origin)

    def entries(self, batch: Batch) -> tuple[Sequence[int], EntryColumns]:
        """Return the positions of the rows that are listed, and an entry for each."""
        locations: list[Any] = self._locations(batch)
        for position in self._closed(locations):
            self._problems.on_left_out(batch, position, locations[position])
            locations[position] = None
        listed: Sequence[int] = range(len(batch))
        if not all(locations):
            listed = [position for position in listed if locations[position]]
            batch, locations = batch.take(listed), list(filter(None, locations))
        problems_before = len(self._problems)
        with self._locale_of_attributes():
            columns = self._entry_columns(batch, locations) if listed else EntryColumns()
        if len(self._problems) == problems_before:
            return listed, columns
        whole = [at for at, entry in enumerate(columns) if _is_whole(entry)]
        return [listed[at] for at in whole], columns.take(whole)

    def _locale_of_attributes(self) -> AbstractContextManager[None]:
        """Go back to the site's language, for a kind of source that translates only locations."""
        if self._kind.translates_all or get_language() == site_language(self._origin):
            return nullcontext()
        return site_locale(self._origin)

    def column(self, name: str, batch: Batch) -> Sequence[Any]:
        """Return an optional attribute's clean value for each row, with None for a bad one."""
        if not self._attributes.applies(name, batch):
            return [None] * len(batch)
        values = self._attributes.read(name, batch)
        if name in batch.cleaned and ENTRY not in batch.columns:
            return values
        if self._attributes.is_constant(name, batch):
            return self._clean_values(name, batch, values[:1]) * len(batch)
        return self._clean_values(name, batch, values)

    def _clean_values(self, name: str, batch: Batch, values: Sequence[Any]) -> list[Any]:
        cleaned, clean = [], ATTRIBUTES[name].clean or str
        ready = batch.columns[name] if name in batch.cleaned else [None] * len(batch)
        for position, value in enumerate(values):
            if value is not None and value is not FAILED and value is not ready[position]:
                try:
                    value = None if value == "" else clean(value)
                except Exception as error:
                    self._problems.note("value", batch, position, name, error)
                    value = None
            cleaned.append(value)
        return cleaned

    def _closed(self, urls: Sequence[str | None]) -> list[int]:
        """Return the positions of the URLs that robots rules or a login keep crawlers from."""
        return sorted({*self._robots.closed(urls), *behind_login(self._origin, urls)})

    def _locations(self, batch: Batch) -> list[Any]:
        values = self._attributes.read("location", batch)
        values = self._kind.finish_locations(self._attributes.source, values, self._origin)
        if locations := clean_plain_paths(values, self._origin.url):
            return locations
        cleaned: list[str | None] = [None] * len(batch)
        for position, value in enumerate(values):
            if value is FAILED:
                continue
            if value is None or (isinstance(value, FieldFile) and not value):
                self._problems.on_left_out(batch, position, None)
                continue
            try:
                path = _reverse(value) if isinstance(value, Route) else value
                cleaned[position] = url = clean_location(path, self._origin.url)
                self._problems.on_cleaned(path, url)
            except Exception as error:
                self._problems.note("row", batch, position, "location", error)
        return cleaned

    def _entry_columns(self, batch: Batch, locations: list[str]) -> EntryColumns:
        plain = {
            attribute.column: self.column(name, batch)
            for name, attribute in ATTRIBUTES.items()
            if attribute.column
        }
        if self._attributes.is_declared("listed_from"):
            plain["lastmods"] = list(
                map(_later, plain["lastmods"], self.column("listed_from", batch))
            )
        is_news = "publication_date" in self._kind.required
        return EntryColumns(
            batch.keys,
            batch.pks,
            locations,
            **plain,
            images=self._images(batch),
            videos=self._videos(batch, locations),
            news=self._news(batch, plain["titles"]) if is_news else [None] * len(batch),
            alternates=self._links(batch),
        )

    def _images(self, batch: Batch) -> Sequence[tuple[str, ...]]:
        if not (batch.has_media and self._attributes.applies("images", batch)):
            return [()] * len(batch)
        values = self._attributes.read("images", batch)
        if found := clean_plain_files(values, self._origin.url):
            return found

        def clean(_: int, image: Any) -> str:
            if type(image) in _STORED_FILES:  # A remote storage is slow to make a URL.
                key = id(image.storage), image.name
                if key not in batch.file_urls:  # Keeping the storage keeps its id from reuse.
                    batch.file_urls[key] = image.storage, image.url
                image = batch.file_urls[key][1]
            return clean_public_url(image, self._origin.url)

        found = self._clean_each("images", batch, values, clean)
        for position, urls in enumerate(found if any(found) else ()):
            if len(urls) > limits.MAX_IMAGES:
                reason = f"a page may list {limits.MAX_IMAGES:,}, and this one has {len(urls):,}"
                self._problems.note("image", batch, position, "images", reason)
                found[position] = urls[: limits.MAX_IMAGES]
        return found

    def _videos(self, batch: Batch, locations: list[str]) -> Sequence[tuple[tuple[Tag, ...], ...]]:
        def clean(position: int, video: Any) -> tuple[Tag, ...]:
            complain = partial(self._problems.note, "value", batch, position, "videos")
            return clean_video(video, locations[position], self._origin.url, complain)

        if not (batch.has_media and self._attributes.applies("videos", batch)):
            return [()] * len(batch)
        values = self._attributes.read("videos", batch)
        return self._clean_each("videos", batch, values, clean)

    def _clean_each(
        self,
        name: str,
        batch: Batch,
        column: Sequence[Any],
        clean: Callable[[int, Any], Any],
    ) -> list[tuple[Any, ...]]:
        """Clean an attribute that has several values for a row, dropping only the bad ones."""
        found, loss, count = [], ATTRIBUTES[name].loss, 0
        for position, values in in_time(enumerate(column)):
            good = []
            try:
                for value in _flatten(values):
                    try:
                        good.append(clean(position, value))
                    except Exception as error:
                        self._problems.note(loss, batch, position, name, error)
            except Exception as error:  # A generator raised; what it gave before stays.
                self._problems.note(loss, batch, position, name, error)
            found.append(tuple(dict.fromkeys(good)))
            if ENTRY not in batch.columns:  # An Entry's generator could not be read again.
                count += len(good)
                limit_values(count, batch.keys)
        return found

    def _news(self, batch: Batch, titles: Sequence[Any]) -> list[Any]:
        language = clean_news_language(get_language())
        names = self.column("publication_name", batch)
        dates = self.column("publication_date", batch)
        news = []
        for position, parts in enumerate(zip(titles, names, dates, strict=True)):
            required = zip(self._kind.required, parts, strict=True)
            missing = next((name for name, part in required if not part), None)
            if missing:
                self._problems.note("row", batch, position, missing, "news needs one")
            is_whole = not missing and FAILED not in parts
            news.append(News(parts[1], language, parts[2]) if is_whole else FAILED)
        return news

    def _links(self, batch: Batch) -> Sequence[dict[str, str] | None]:
        if not self._attributes.applies("alternate_urls", batch):
            return batch.columns.get(LINKS) or [None] * len(batch)
        all_links = batch.columns.get(LINKS) or [{} for _ in batch.keys]
        for position, urls in enumerate(self._attributes.read("alternate_urls", batch)):
            if urls and not isinstance(urls, Mapping):
                reason = "give a mapping of language code to URL"
                self._problems.note("link", batch, position, "alternate_urls", reason)
                continue
            for code, url in (urls or {}).items():
                try:
                    hreflang = clean_link_code(code)
                    link = clean_public_url(url, self._origin.url) if url else None
                    if link and not self._closed([link]):
                        all_links[position].setdefault(hreflang, link)
                except Exception as error:
                    self._problems.note("link", batch, position, "alternate_urls", error)
        return all_links


def clean_plain_files(values: Sequence[Any], origin: str) -> list[tuple[str, ...]] | None:
    """Return the URL of each row's one file, asking the storage only for its prefix.

    Return None unless each URL is sure to be that prefix followed by the file's name.
    """
    if not set(map(type, values)) <= {*_STORED_FILES, type(None)}:
        return None
    storage = _only_file_system_storage(values)
    if storage is None:
        return None
    names = [value.name if value else "" for value in values]
    with suppress(ValueError):  # Each row reports it.
        prefix = clean_url(storage.url("x"), origin).removesuffix("x")
        fits = len(prefix) + max(map(len, names)) <= limits.MAX_URL_LENGTH
        if fits and all(map(_is_plain_name, filter(None, names))):
            return [(prefix + name,) if name else () for name in names]
    return None


def _only_file_system_storage(files: Sequence[Any]) -> Any:
    """Return the storage that all the files share, if it makes URLs as FileSystemStorage does."""
    storages = [file.storage for file in files if file]
    if len(set(map(id, storages))) != 1:
        return None
    url_method = getattr(storages[0].url, "__func__", None)
    return storages[0] if url_method is FileSystemStorage.url else None


def _is_whole(entry: CleanEntry) -> bool:
    return all(part is not FAILED for part in entry)


def _reverse(route: Route) -> str:
    values = operands(route)
    refuse_nulls(route, values)
    return reverse_one(route, values)


def _later(lastmod: Any, start: str | None) -> Any:
    if start and is_too_early(start):
        return lastmod
    if lastmod is FAILED or not (lastmod and start):
        return lastmod or start
    return max(lastmod, start, key=moment_of)


def _flatten(values: Any) -> Iterator[Any]:
    for value in several(values):
        if isinstance(value, list | tuple):
            yield from _flatten(value)
        elif value:  # An empty file field is false.
            yield value
