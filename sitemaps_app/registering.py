"""Define `register()`, which takes models, source classes, Sitemap classes and mappings."""

import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar, get_args, get_origin, overload

from django.apps import apps
from django.contrib.sitemaps import Sitemap
from django.db.models import Model

from .cache.explicit import watch_source
from .contrib.adapt import MappingKind, adapt, default_name
from .contrib.sitemaps import is_a_sitemap
from .formats.values import quoted
from .sources import registry
from .sources.base import ModelSource, NewsSource, Source
from .sources.kinds import kind_of
from .sources.registry import Registration
from .submit import receivers as indexnow

S = TypeVar("S", bound="type[Source | Sitemap[Any]]")
T = TypeVar("T", bound="Sitemap[Any] | Mapping[str, Any]")


@overload
def register(
    target: type[Model] | None = None, /, *, name: str | None = None, **attributes: Any
) -> Callable[[S], S]: ...
@overload
def register(target: S, /, *, name: str | None = None, **attributes: Any) -> S: ...
@overload
def register(target: T, /, *, name: str | None = None, **attributes: Any) -> T: ...
def register(target: Any = None, /, *, name: str | None = None, **attributes: Any) -> Any:
    """List a model or a source class in the sitemaps. Keywords set the source's attributes.

    Given a model, it also works as a decorator, whose class replaces the default source.
    It takes a django.contrib.sitemaps class or instance too, or the mapping made for Django's view.
    Mistakes are reported by `manage.py check`.
    """
    if type(target) in (dict, OrderedDict):
        if name is not None:
            raise TypeError("The keys of a dict are its names, so leave out name=.")
        for key, value in target.items():
            _add(_describe_member(str(key), value, attributes))
        return target
    if isinstance(target, Mapping):
        _add(_describe_mapping(target, name, attributes))
        return target
    if target is not None and not _is_subclass(target, Model):
        _add(_describe(target, None, name, attributes))
        return target

    default = None
    if target is not None:
        default = _describe(_default_source(attributes), target, name, attributes)
        _add(default)

    def decorate(source_class: S) -> S:
        nonlocal default
        if default is not None:
            registry.remove(default)
            default = None
        _add(_describe(source_class, target, name, attributes))
        return source_class

    return decorate


def _add(registration: Registration) -> None:
    registry.add(registration)
    watch_source(registration)
    if apps.ready:  # Otherwise the app's start-up does it.
        indexnow.connect()


def _default_source(attributes: dict[str, Any]) -> type[Source]:
    is_news = "publication_name" in attributes or "publication_date" in attributes
    return NewsSource if is_news else ModelSource


def _describe_mapping(
    mapping: Mapping[Any, Any], name: str | None, attributes: dict[str, Any]
) -> Registration:
    """Describe a mapping without reading it, since its keys may come from the database."""

    def describe(key: Any) -> Registration:
        return _describe_member(str(key), mapping[key], attributes)

    kind = type(mapping)
    return Registration(
        str(name or kind.__name__).strip().lower(),
        type(kind.__name__, (Source,), attributes),
        None,
        f"{kind.__module__}.{kind.__qualname__}",
        tuple(attributes),
        MappingKind(),
        sender=kind,
        has_old_name=True,
        read_mapping=lambda: {str(key): partial(describe, key) for key in mapping},
    )


def _describe_member(key: str, value: Any, attributes: dict[str, Any]) -> Registration:
    if _is_subclass(value, Model):
        registration = _describe(_default_source(attributes), value, key, attributes)
    elif callable(value) and not isinstance(value, type):  # Django's view calls whatever it gets.
        registration = adapt(value, key, None, attributes)
    else:
        registration = _describe(value, None, key, attributes)
    registration.name, registration.has_old_name = key, True
    return registration


def _describe(
    base: Any, model: type[Model] | None, name: str | None, attributes: dict[str, Any]
) -> Registration:
    name = str(_default_name(base, model) if name is None else name).strip().lower()
    if is_a_sitemap(base):
        return adapt(base, name, model, attributes)
    if not _is_subclass(base, Source):
        fault = "is neither a model class, a subclass of Source nor a Sitemap"
        return Registration(name, Source, None, quoted(base), fault=fault)

    label, sender = f"{base.__module__}.{base.__qualname__}", base
    if model is not None and base in (ModelSource, NewsSource):  # The site wrote no class.
        label, sender = f"register({model._meta.label})", None
    model = model or attributes.get("model") or _model_of(base)
    source_class = _with_attributes(base, model, attributes)
    if model is not None and (not _is_subclass(model, Model) or model._meta.abstract):
        fault = f"lists {quoted(model)}, which is not a model with a table"
        return Registration(name, source_class, None, label, fault=fault)
    return Registration(name, source_class, model, label, tuple(attributes), kind_of(base), sender)


def _default_name(base: Any, model: type[Model] | None) -> str:
    if model:
        return model.__name__
    if is_a_sitemap(base):
        class_name = default_name(base)
    else:
        class_name = getattr(base, "__name__", type(base).__name__)
    return re.sub(r"(?<=.)(Source|Sitemap)$", "", class_name)


def _with_attributes(base: type[Source], model: Any, attributes: dict[str, Any]) -> type[Source]:
    """Return the source class with the model and the keywords of `register()` set on it."""
    # A function given as a keyword takes only the item.
    body = {
        key: staticmethod(value) if callable(value) and not isinstance(value, type) else value
        for key, value in attributes.items()
    }
    if model is not None and getattr(base, "model", None) is not model:
        body["model"] = model
    if not body:
        return base
    # A subclass, since one class may be registered for several models or under several names.
    return type(base.__name__, (base,), {**body, "__module__": base.__module__})


def _model_of(source_class: type[Source]) -> Any:
    """Return the class's `model`, or the subscript in `ModelSource[Product]`."""
    subscripts = (
        argument
        for parent in source_class.__mro__
        for base in vars(parent).get("__orig_bases__", ())
        if _is_subclass(get_origin(base), ModelSource)
        for argument in get_args(base)
        if _is_subclass(argument, Model)
    )
    return getattr(source_class, "model", None) or next(subscripts, None)


def _is_subclass(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)
