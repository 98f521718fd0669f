"""What `x.name` stands for, found without running any of the user's code."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import FieldDoesNotExist
from django.db.models import DateField, IntegerField, Model, UUIDField

from ...rows.paths import is_plain_column, is_plain_relation
from ..base import Route
from .formulas import Call, Column, NotPlain
from .instances import names_set_by, require_plain_relation

_MISSING: Any = object()


@dataclass(frozen=True)
class Row:
    """The item, or a row that it leads to."""

    model: type[Model]
    path: str = ""
    is_nullable: bool = False
    target: Any = None  # The field that the foreign key to this row points at.


class Bound(NamedTuple):
    function: Any
    owner: Any
    is_property: bool = False


@dataclass
class Names:
    queryset: Any
    needs: dict[str, str] = field(default_factory=dict)

    def get(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Row):
            return self._of_row(owner, name)
        if isinstance(owner, Column) and owner.is_date and name in ("year", "month", "day"):
            return Call(attrgetter(name), [owner])
        if owner is settings:
            return _found(getattr(settings, name, _MISSING), name)
        if type(owner) is str and name == "format":
            return Bound(str.format, owner)
        if type(owner) is ModuleType:
            return _found(vars(owner).get(name, _MISSING), name)
        lookup = inspect.getattr_static(type(owner), "__getattribute__")
        is_value = type(owner).__module__.startswith(__package__) or isinstance(owner, Route)
        if is_value or isinstance(lookup, FunctionType):
            raise NotPlain(f"`.{name}` of a value is not one of the plain forms")
        value = _found(inspect.getattr_static(owner, name, _MISSING), name)
        if isinstance(owner, type):
            return value if isinstance(value, FunctionType) else bind(value, _MISSING, owner, name)
        is_own = getattr(owner, "__dict__", {}).get(name, _MISSING) is value
        return value if is_own else bind(value, owner, type(owner), name)

    def _of_row(self, row: Row, name: str) -> Any:
        if row.is_nullable:
            self.needs.setdefault(row.path, name)
        model, value = row.model, inspect.getattr_static(row.model, name, _MISSING)
        path = f"{row.path}__{name}" if row.path else name
        if path in names_set_by(self.queryset):
            annotation = self.queryset.query.annotation_select.get(path)
            if (
                annotation is None
                or value is not _MISSING
                or hasattr(annotation.output_field, "storage")
            ):
                raise NotPlain(f"the queryset sets {name} itself")
            return Column(path, isinstance(annotation.output_field, DateField))
        if name == "pk" and value is vars(Model)["pk"]:
            return self._of_row(row, model._meta.pk.attname)
        try:
            field: Any = model._meta.get_field(name)
        except FieldDoesNotExist:
            return bind(_found(value, name), row, model, name)
        if field.concrete and name == field.attname and is_plain_column(field, model):
            # The ORM reads a key's target from the key itself, with no join. Under a collation
            # that ignores case, the two may be spelled differently.
            if field == row.target and not _is_exact(field):
                raise NotPlain(f"{name} may be spelled otherwise in the foreign key to it")
            return Column(path, isinstance(field, DateField))
        if not field.concrete or not is_plain_relation(field, model):
            raise NotPlain(f"{name} is neither a plain column nor a foreign key")
        require_plain_relation(field)
        return Row(field.related_model, path, field.null, field.target_field)


def _is_exact(field: Any) -> bool:
    """Check that values which the database finds equal are also written the same."""
    while field.is_relation:
        field = field.target_field
    return isinstance(field, IntegerField | UUIDField)


def bind(value: Any, owner: Any, kind: type, name: str) -> Any:
    """A class's attribute as its instance `owner` has it."""
    if type(value) is FunctionType:
        return Bound(value, owner)
    if type(value) is staticmethod:
        return value.__func__
    if type(value) is classmethod:
        return Bound(value.__func__, kind)
    if type(value) is property and owner is not _MISSING:
        return Bound(value.fget, owner, is_property=True)
    if hasattr(type(value), "__get__"):
        raise NotPlain(f"{name} is a {type(value).__name__}")
    return value


def _found(value: Any, name: str) -> Any:
    if value is _MISSING:
        raise NotPlain(f"nothing is known of {name}")
    return value
