"""Define the classes that users declare sources with, and their attributes."""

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

# -- The classes that users declare their sources with.


if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # The default lets a strict type checker accept `ModelSource` with no subscript.
    M = TypeVar("M", bound=Model, default=Any)
else:
    from typing import TypeVar

    M = TypeVar("M", bound=Model)


class Source:
    """Lists any iterable of URL names, paths, URLs, `Entry` values or your own objects."""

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
    feed_title: Any = None
    feed_limit: int = 100
    advertise_feed: bool = False

    origin: Origin

    def items(self) -> Iterable[Any]:
        raise NotImplementedError(f"{type(self).__name__} needs an items() method.")


class ModelSource(Source, Generic[M]):
    """Lists the rows of a queryset."""

    model: type[M]

    # A date field's name, or an expression.
    listed_from: Any = None
    listed_until: Any = None

    def items(self) -> QuerySet[M, Any]:
        return self.model._default_manager.all()


class NewsSource(ModelSource[M]):
    """Lists the rows published in the last 48 hours, for Google News."""

    publication_name: Any = None
    publication_date: Any = None

    limit: int = limits.MAX_NEWS_ENTRIES


@dataclass(frozen=True)
class Route:
    """A location spelled like a call to `reverse()`, whose arguments may be ORM expressions."""

    viewname: str | Callable[..., Any]
    _: KW_ONLY
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] | None = None


# -- The attributes that are read for each item, and all that the app knows of each.
#
# To add one, declare it on `Source` and give it a row here.


# What is left out because of a fault.
Loss = Literal["row", "image", "video", "link", "value"]


@dataclass(frozen=True)
class Attribute:
    name: str
    # Gives one value as the protocol has it, or raises ValueError. Where that needs the origin or
    # the other attributes, the listing has a method for it, and this only judges a constant.
    clean: Callable[[Any], Any] | None = None
    _: KW_ONLY
    column: str | None = None  # Where in `EntryColumns` the result of `clean` goes.
    names_field: bool = False  # Whether a string, in a model source, names a field.
    field_type: type | None = None  # Of the field that it should name.
    has_many: bool = False  # Whether a row may have several values.
    loss: Loss = "row"  # When its method raises.
    extension: str | None = None  # The XML namespace that it needs.
    is_extra: bool = False  # It has no say in whether a URL is listed.
    is_on_request: bool = False  # It is read only where the format or the kind of source needs it.


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)


def _images(urls: Any) -> object:
    return [clean_public_url(url, ANY_ORIGIN) for url in several(urls)]


def _videos(videos: Any) -> object:
    return [clean_video(video, "", ANY_ORIGIN, _refuse) for video in several(videos)]


def _languages(codes: Any) -> object:
    return [clean_hreflang(code_of(code)) for code in several(codes)]


def _x_default(code: Any) -> object:
    return isinstance(code, bool) or clean_hreflang(code)


def _links(urls: Any) -> object:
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
              loss="value", is_on_request=True),
    Attribute("images", _images, names_field=True, field_type=FileField, has_many=True,
              loss="image", extension="image", is_extra=True),
    Attribute("videos", _videos, loss="video", extension="video", is_extra=True),
    Attribute("languages", _languages),
    Attribute("language", clean_language, loss="link"),
    Attribute("translation_key", names_field=True, loss="link", extension="xhtml", is_extra=True),
    Attribute("alternate_urls", _links, loss="link", extension="xhtml", is_extra=True),
    Attribute("x_default", _x_default, loss="link", is_extra=True),
    Attribute("publication_name", clean_text, is_on_request=True),
    Attribute("publication_date", clean_date, names_field=True, field_type=DateField,
              is_on_request=True),
    Attribute("listed_from", spell_date, names_field=True, field_type=DateField,
              is_on_request=True),
    Attribute("listed_until", spell_date, names_field=True, field_type=DateField,
              is_on_request=True),
)  # fmt: skip
ATTRIBUTES = {attribute.name: attribute for attribute in _TABLE}


def declared(source: Source, name: str) -> Any:
    """The attribute's value, with each string that names a field turned into an `F`."""
    value, attribute = getattr(source, name, None), ATTRIBUTES[name]
    if not (attribute.names_field and isinstance(source, ModelSource)):
        return value
    if attribute.has_many and isinstance(value, str | list | tuple):
        values = [value] if isinstance(value, str) else value
        return [F(v.strip()) if isinstance(v, str) and "/" not in v else v for v in values]
    return F(value.strip()) if isinstance(value, str) else value


def bound_of(source: Source, name: str) -> Any:
    """`listed_from` or `listed_until` as an expression, or None. A method is a user's helper."""
    value = declared(source, name) if isinstance(source, ModelSource) else None
    if isinstance(value, date):
        return Value(value)
    return None if callable(value) else value


def operands(value: Any) -> list[Any]:
    """The values within a declared one, any of which may be an expression."""
    if isinstance(value, Route):
        return [*several(value.args), *(value.kwargs or {}).values()]
    if isinstance(value, list | tuple) and any(map(is_expression, value)):
        return list(value)
    return [value]


def method_for(name: str, value: Any, model: Any) -> Callable[[Any], Any] | None:
    """What is called for each of the model's rows, given the attribute's declared value."""
    if name == "location" and value is None and hasattr(model, "get_absolute_url"):
        return _absolute_url
    return value if callable(value) else None


def _absolute_url(item: Any) -> Any:
    return item.get_absolute_url()
