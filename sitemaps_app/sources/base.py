"""Define the classes that a site declares its sources with, and the attributes that they take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn

from django.db.models import CharField, DateField, F, FileField, Model, QuerySet, Value

from ..conf import Origin
from ..formats import limits
from ..formats.entries import clean_video
from ..formats.urls import ANY_ORIGIN, clean_location, clean_public_url
from ..formats.values import (
    clean_changefreq,
    clean_date,
    clean_hreflang,
    clean_language,
    clean_link_code,
    clean_priority,
    clean_text,
    code_of,
    several,
    spell_date,
)
from ..rows.orm import is_expression
from ..rows.schedule import Schedule, with_date_values

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # The default lets a strict type checker accept `ModelSource` with no subscript.
    M = TypeVar("M", bound=Model, default=Any)
else:
    from typing import TypeVar

    M = TypeVar("M", bound=Model)

# What a bad value leaves out of the sitemap.
Loss = Literal["row", "image", "video", "link", "value"]


class Source:
    """List any iterable of URL names, paths, URLs, `Entry` values or your own objects."""

    # Each of these is a constant, a method that takes the item or, in a model source, an ORM
    # expression. Only `Any` lets a subclass choose among those.
    location: Any = None
    lastmod: Any = None
    changefreq: Any = None
    priority: Any = None
    title: Any = None
    images: Any = None
    videos: Any = None
    languages: Any = None
    language: Any = None
    translation_key: Any = None
    alternate_urls: Any = None
    x_default: Any = None
    entries: Any = None

    i18n: bool = False
    limit: int = limits.MAX_ENTRIES
    timeout: float | None = None
    depends_on: Any = ()
    watch: bool = True
    only_on: Any = None
    split_by: Any = None
    feed_title: Any = None
    feed_limit: int = 100
    advertise_feed: bool = False

    origin: Origin

    def items(self) -> Iterable[Any]:
        raise NotImplementedError(f"{type(self).__name__} needs an items() method.")


class ModelSource(Source, Generic[M]):
    """List the rows of a queryset."""

    model: type[M]

    # A date field's name, or an expression.
    listed_from: Any = None
    listed_until: Any = None

    def items(self) -> QuerySet[M, Any]:
        return self.model._default_manager.all()


class NewsSource(ModelSource[M]):
    """List the rows published in the last 48 hours, for Google News."""

    publication_name: Any = None
    publication_date: Any = None

    limit: int = limits.MAX_NEWS_ENTRIES


@dataclass(frozen=True)
class Route:
    """Describe a location like a call to `reverse()`, whose arguments may be ORM expressions."""

    viewname: str | Callable[..., Any]
    _: KW_ONLY
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Attribute:
    """Describe an attribute that is read for each item, such as `lastmod`.

    To add one, declare it on `Source` and give it a line in `_TABLE`.
    """

    name: str
    # Returns one value as it is written in a sitemap, or raises ValueError. Where that takes the
    # origin or other attributes, `building.clean` does it, and only the system checks use this.
    clean: Callable[[Any], Any] | None = None
    _: KW_ONLY
    column: str | None = None  # Where in `EntryColumns` the result of `clean` goes.
    names_field: bool = False  # Whether a string, in a model source, names a field.
    field_type: type | None = None  # The class of field that a string should name.
    has_many: bool = False  # Whether a row may have several values.
    loss: Loss = "row"  # What is left out when the attribute's method raises.
    extension: str | None = None  # The XML namespace that it needs.
    is_extra: bool = False  # True if it never decides whether a URL is listed.
    is_opt_in: bool = False  # True if only some formats or kinds of source read it.


def declared(source: Source, name: str) -> Any:
    """Return a source's attribute, with each string that names a field turned into an `F`."""
    value, attribute = getattr(source, name, None), ATTRIBUTES[name]
    if not (attribute.names_field and isinstance(source, ModelSource)):
        return value
    if attribute.has_many and isinstance(value, str | list | tuple):
        values = [value] if isinstance(value, str) else value
        return [_field_unless_url(each) for each in values]
    if isinstance(value, str):
        return F(value.strip())
    return with_date_values(value) if attribute.field_type is DateField else value


def _field_unless_url(value: Any) -> Any:
    names_field = isinstance(value, str) and "/" not in value
    return F(value.strip()) if names_field else value


def split_expression(source: Source) -> Any:
    """Return `split_by` as an expression, or None if it stands for an i18n source's languages."""
    if not isinstance(source.split_by, str):
        return source.split_by
    name = source.split_by.strip()
    return None if source.i18n and name == "language" else F(name)


def bound_of(source: Source, name: str) -> Any:
    """Return `listed_from` or `listed_until` as an expression, or None.

    A method of that name is the site's own helper, and is ignored.
    """
    value = declared(source, name) if isinstance(source, ModelSource) else None
    if isinstance(value, date):
        return Value(value)
    return None if callable(value) else value


def undated_rows(source: Source) -> QuerySet[Any] | None:
    """Return the rows that a null `listed_from` leaves out, or None if the source has none set."""
    start = bound_of(source, "listed_from")
    if start is None:
        return None
    items = source.items() if callable(source.items) else source.items
    return Schedule(items, start).without_start()


def operands(value: Any) -> list[Any]:
    """Return a `Route`'s arguments, the members of a list of expressions, or the value alone."""
    if isinstance(value, Route):
        return [*several(value.args), *(value.kwargs or {}).values()]
    if isinstance(value, list | tuple) and any(map(is_expression, value)):
        return list(value)
    return [value]


def method_for(name: str, value: Any, model: Any) -> Callable[[Any], Any] | None:
    """Return the function that gives an attribute's value for a row, or None if it has none."""
    if name == "location" and value is None and hasattr(model, "get_absolute_url"):
        return _absolute_url
    return value if callable(value) else None


def _absolute_url(item: Any) -> Any:
    return item.get_absolute_url()


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)


def _clean_images(urls: Any) -> object:
    return [clean_public_url(url, ANY_ORIGIN) for url in several(urls)]


def _clean_videos(videos: Any) -> object:
    return [clean_video(video, "", ANY_ORIGIN, _refuse) for video in several(videos)]


def _clean_languages(codes: Any) -> object:
    return [clean_hreflang(code_of(code)) for code in several(codes)]


def _clean_x_default(code: Any) -> object:
    return isinstance(code, bool) or clean_hreflang(code)


def _clean_links(urls: Any) -> object:
    if not isinstance(urls, Mapping):
        _refuse("it is not a mapping of language code to URL")
    return {clean_link_code(code): clean_public_url(url, ANY_ORIGIN) for code, url in urls.items()}


_TABLE = (
    Attribute("location", lambda url: clean_location(url, ANY_ORIGIN), names_field=True,
              field_type=CharField),
    Attribute("lastmod", clean_date, column="lastmods", names_field=True, field_type=DateField),
    Attribute("changefreq", clean_changefreq, column="changefreqs"),
    Attribute("priority", clean_priority, column="priorities"),
    Attribute("title", clean_text, column="titles", names_field=True, field_type=CharField,
              loss="value", is_opt_in=True),
    Attribute("images", _clean_images, names_field=True, field_type=FileField, has_many=True,
              loss="image", extension="image", is_extra=True),
    Attribute("videos", _clean_videos, loss="video", extension="video", is_extra=True),
    Attribute("languages", _clean_languages),
    Attribute("language", clean_language, loss="link"),
    Attribute("translation_key", names_field=True, loss="link", extension="xhtml", is_extra=True),
    Attribute("alternate_urls", _clean_links, loss="link", extension="xhtml", is_extra=True),
    Attribute("x_default", _clean_x_default, loss="link", is_extra=True),
    Attribute("publication_name", clean_text, is_opt_in=True),
    Attribute("publication_date", clean_date, names_field=True, field_type=DateField,
              is_opt_in=True),
    Attribute("listed_from", spell_date, names_field=True, field_type=DateField,
              is_opt_in=True),
    Attribute("listed_until", spell_date, names_field=True, field_type=DateField,
              is_opt_in=True),
)  # fmt: skip
ATTRIBUTES = {attribute.name: attribute for attribute in _TABLE}
