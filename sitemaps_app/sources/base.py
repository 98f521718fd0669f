"""The classes that users declare their sources with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Generic

from django.db.models import Model, QuerySet

from ..conf.origins import Origin
from ..protocol import limits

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
