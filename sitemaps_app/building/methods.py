"""Turn a method that only reads columns into a formula, which needs no model instance.

`read_method()` is the way in. A formula applies the same Python functions to the same values as the
method would, so the two agree by construction. A method in any doubt gets no formula.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
import operator
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from importlib.util import resolve_name
from operator import attrgetter
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from django.conf import settings
from django.core.exceptions import FieldDoesNotExist
from django.db.models import DateField, Model
from django.urls.base import reverse

from ..rows.orm import (
    is_exact,
    is_plain_column,
    is_plain_relation,
    names_set_by,
    why_not_joinable,
    why_not_plain_rows,
)
from ..sources.base import Route
from ..sources.discovery import signature
from .formulas import Call, Column, NotPlain, PlainMethod, parts_of

_MISSING: Any = object()

_CONSTANTS = (str, int, float, bool, type(None), Decimal, date, datetime)
_OPERATORS = {ast.Add: operator.add, ast.Mod: operator.mod}
_MAX_CALL_DEPTH = 10

_signatures: WeakKeyDictionary[FunctionType, inspect.Signature] = WeakKeyDictionary()


def read_method(method: Callable[[Any], Any], model: Any, queryset: Any) -> PlainMethod:
    """Return a method's formula for the queryset's rows, or raise NotPlain."""
    if reason := why_not_plain_rows(queryset):
        raise NotPlain(reason)
    reader = _Reader(AttributeResolver(queryset))
    formula = reader.value(reader.call(method, [Row(model)], {}))
    used = set(map(id, parts_of(formula)))
    if not used.issuperset(map(id, reader.steps)):
        raise NotPlain("it works out a value that it does not use, and that may raise")
    return PlainMethod(method, formula, reader.resolver.needs)


@dataclass(frozen=True)
class Row:
    """Stand for the item, or for a row that its foreign keys lead to."""

    model: type[Model]
    path: str = ""
    is_nullable: bool = False
    target: Any = None  # The field that the foreign key to this row points at.


class Bound(NamedTuple):
    """Stand for a method or a property, together with its `self`."""

    function: Any
    owner: Any
    is_property: bool = False


class _Tuple(list[Any]):
    """Stand for a tuple that the function writes out. Any other container might change."""


class _List(list[Any]):
    pass


class _Dict(dict[str, Any]):
    pass


@dataclass
class AttributeResolver:
    """Find what `x.name` stands for, without running any of the site's code."""

    queryset: Any
    needs: dict[str, str] = field(default_factory=dict)

    def get(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Row):
            return self._of_row(owner, name)
        if isinstance(owner, Column) and owner.is_date and name in ("year", "month", "day"):
            return Call(attrgetter(name), [owner])
        if owner is settings:
            return _require_known(getattr(settings, name, _MISSING), name)
        if type(owner) is str and name == "format":
            return Bound(str.format, owner)
        if type(owner) is ModuleType:
            return _require_known(vars(owner).get(name, _MISSING), name)
        return self._of_object(owner, name)

    @staticmethod
    def _of_object(owner: Any, name: str) -> Any:
        lookup = inspect.getattr_static(type(owner), "__getattribute__")
        is_value = type(owner).__module__ == __name__ or isinstance(owner, Column | Call | Route)
        if is_value or isinstance(lookup, FunctionType):
            raise NotPlain(f"`.{name}` of a value is not one of the plain forms")
        value = _require_known(inspect.getattr_static(owner, name, _MISSING), name)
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
            is_only_annotation = annotation is not None and value is _MISSING
            if not is_only_annotation or hasattr(annotation.output_field, "storage"):
                raise NotPlain(f"the queryset sets {name} itself")
            return Column(path, isinstance(annotation.output_field, DateField))
        if name == "pk" and value is vars(Model)["pk"]:
            return self._of_row(row, model._meta.pk.attname)
        try:
            field: Any = model._meta.get_field(name)
        except FieldDoesNotExist:
            return bind(_require_known(value, name), row, model, name)
        return self._of_field(row, field, name, path)

    @staticmethod
    def _of_field(row: Row, field: Any, name: str, path: str) -> Column | Row:
        if field.concrete and name == field.attname and is_plain_column(field, row.model):
            # The ORM reads a key's target from the key itself, with no join. Under a collation
            # that ignores case, the two may be spelled differently.
            if field == row.target and not is_exact(field):
                raise NotPlain(f"{name} may be spelled otherwise in the foreign key to it")
            return Column(path, isinstance(field, DateField))
        if not field.concrete or not is_plain_relation(field, row.model):
            raise NotPlain(f"{name} is neither a plain column nor a foreign key")
        if reason := why_not_joinable(field):
            raise NotPlain(reason)
        return Row(field.related_model, path, field.null, field.target_field)


class _Reader:
    """Build a formula by following a method and the functions that it calls."""

    def __init__(self, resolver: AttributeResolver) -> None:
        self.resolver = resolver
        self.steps: list[Call | Route] = []
        self._depth = 0

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if type(function) is MethodType:
            function = Bound(function.__func__, function.__self__)
        if type(function) is Bound:
            function, args = function.function, [function.owner, *args]
        if function is str and len(args) == 1 and not kwargs:
            return self.apply(str, args)
        if function is str.format:
            return self._format(args, kwargs)
        if type(function) is not FunctionType or self._depth == _MAX_CALL_DEPTH:
            name = getattr(function, "__name__", type(function).__name__)
            raise NotPlain(f"calling {name}() is not one of the plain forms")
        try:
            bound = _signature_of(function).bind(*args, **kwargs)
        except TypeError as error:
            raise NotPlain(str(error)) from None
        bound.apply_defaults()
        if function is reverse:
            return self._route(**bound.arguments)
        self._depth += 1
        result = _Frame(self, function, dict(bound.arguments)).run()
        self._depth -= 1
        return result

    def _format(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Apply `str.format`. A formula has no keywords, so their values go last."""
        names, count = list(kwargs), len(args)

        def format_values(*values: Any) -> str:
            return str.format(*values[:count], **dict(zip(names, values[count:], strict=True)))

        return self.apply(format_values, [*args, *kwargs.values()])

    def apply(self, function: Callable[..., Any], operands: list[Any]) -> Any:
        values = list(map(self.value, operands))
        if not all(type(value) in _CONSTANTS for value in values):
            return self.step(Call(function, values))
        try:
            return function(*values)
        except Exception as error:
            raise NotPlain(f"it raises {type(error).__name__}") from None

    def step(self, step: Any) -> Any:
        self.steps.append(step)
        return step

    def value(self, value: Any) -> Any:
        """Return a value as a formula, or raise NotPlain."""
        if type(value) in _CONSTANTS or isinstance(value, Column | Call):
            return value
        if any(value is step for step in self.steps):  # A Route of ours, and not the user's.
            return value
        if type(value) is _Dict:
            keys = list(value)
            return Call(
                lambda *v: dict(zip(keys, v, strict=True)), list(map(self.value, value.values()))
            )
        if type(value) in (_Tuple, _List):
            kind = tuple if type(value) is _Tuple else list
            return Call(lambda *v: kind(v), list(map(self.value, value)))
        what = f"whole {value.model.__name__}" if type(value) is Row else type(value).__name__
        raise NotPlain(f"it uses a {what}")

    def _route(self, viewname: Any, args: Any, kwargs: Any, **others: Any) -> Any:
        if type(viewname) not in (str, FunctionType) or any(v is not None for v in others.values()):
            raise NotPlain("reverse() is given more than a fixed name with args or kwargs")
        if type(args) not in (_Tuple, _List, type(None)) or type(kwargs) not in (_Dict, type(None)):
            raise NotPlain("the arguments of reverse() are not written out")
        named = {name: self.value(value) for name, value in (kwargs or {}).items()}
        return self.step(Route(viewname, args=list(map(self.value, args or ())), kwargs=named))


class _Frame:
    """Read one call of one function, allowing only a short list of statements and expressions."""

    def __init__(self, reader: _Reader, function: FunctionType, local: dict[str, Any]) -> None:
        self.reader, self.local = reader, local
        self.function, self.code = function, function.__code__
        self._first_argument = next(iter(local.values()), None)

    def run(self) -> Any:
        for statement in body_of(self.code):
            try:
                if isinstance(statement, ast.Return):
                    return self.read(statement.value) if statement.value else None
                self._do(statement)
            except NotPlain as error:
                # The user's own line says more than one in Django or in this app.
                if not (self.function.__module__ or "").startswith(("django.", "sitemaps_app.")):
                    error.where = error.where or f"{self.code.co_filename}:{statement.lineno}"
                raise
        return None

    def _do(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(ast.Constant()):  # A docstring.
                pass
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                self.local[name] = self.read(value)
            case ast.Import(aliases):
                for alias in aliases:
                    top = alias.name if alias.asname else alias.name.partition(".")[0]
                    _module(alias.name)
                    self.local[alias.asname or top] = _module(top)
            case ast.ImportFrom(name, aliases, level):
                package = self.function.__globals__.get("__package__")
                module = _module(resolve_name("." * level + (name or ""), package))
                for alias in aliases:
                    imported = self.reader.resolver.get(module, alias.name)
                    self.local[alias.asname or alias.name] = imported
            case _:
                raise _not_a_form(statement)

    def read(self, node: ast.expr) -> Any:
        reader = self.reader
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._look_up(name)
            case ast.Attribute(ast.Call(ast.Name("super"), [], []), name) if (
                self._look_up("super") is super
            ):
                return self._finish(self._inherited(name))
            case ast.Attribute(owner, name):
                return self._finish(reader.resolver.get(self.read(owner), name))
            case ast.Call(function, args, keywords) if all(each.arg for each in keywords):
                named = {str(each.arg): self.read(each.value) for each in keywords}
                return reader.call(self.read(function), list(map(self.read, args)), named)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return reader.apply(_OPERATORS[type(op)], [self.read(left), self.read(right)])
            case ast.JoinedStr(parts):
                return self._f_string(parts)
            case ast.Tuple(items):
                return _Tuple(map(self.read, items))
            case ast.List(items):
                return _List(map(self.read, items))
            case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
                pairs = zip(keys, values, strict=True)
                return _Dict({key.value: self.read(value) for key, value in pairs})  # type: ignore[union-attr]
        raise _not_a_form(node)

    def _finish(self, value: Any) -> Any:
        if type(value) is Bound and value.is_property:
            return self.reader.call(value, [], {})
        return value

    def _f_string(self, parts: list[ast.expr]) -> Any:
        template, operands = "", list[Any]()
        for part in parts:
            if isinstance(part, ast.FormattedValue):
                conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
                template += f"{{{conversion}:{{}}}}" if part.format_spec else f"{{{conversion}}}"
                operands += map(self.read, filter(None, [part.value, part.format_spec]))
            else:
                template += self.read(part).replace("{", "{{").replace("}", "}}")
        return self.reader.apply(template.format, operands)

    def _look_up(self, name: str) -> Any:
        function, code = self.function, self.code
        if name in self.local:
            return self.local[name]
        if name in code.co_freevars and function.__closure__:
            try:
                return function.__closure__[code.co_freevars.index(name)].cell_contents
            except ValueError:
                pass
        elif name not in code.co_varnames:
            for scope in (function.__globals__, vars(builtins)):
                if name in scope:
                    return scope[name]
        raise NotPlain(f"{name} cannot be found")

    def _inherited(self, name: str) -> Any:
        owner, after = self._first_argument, self._look_up("__class__")
        kind = owner.model if type(owner) is Row else type(owner)
        classes = kind.__mro__
        if after in classes:
            for base in classes[classes.index(after) + 1 :]:
                if name in vars(base):
                    return bind(vars(base)[name], owner, kind, name)
        raise NotPlain(f"super().{name} cannot be found")


def bind(value: Any, owner: Any, kind: type, name: str) -> Any:
    """Return a class's attribute as its instance `owner` would give it."""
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


def _signature_of(function: FunctionType) -> inspect.Signature:
    if function not in _signatures:
        _signatures[function] = signature(function, follow_wrapped=False)
    return _signatures[function]


def body_of(code: CodeType) -> list[ast.stmt]:
    """Return the statements that a function was compiled from."""
    body = _find(code.co_filename, code)
    if body is None:
        raise NotPlain(f"the source of {code.co_qualname} is missing, or has changed on disk")
    return body


@lru_cache(maxsize=1024)
def _find(filename: str, code: CodeType) -> list[ast.stmt] | None:
    tree, compiled = _parse(filename)
    if code not in compiled:
        return None
    found: list[ast.stmt] | None = None
    for node in ast.walk(tree):  # Outermost first, so the innermost match stays.
        if isinstance(node, ast.FunctionDef) and _defines(node, code):
            found = node.body
        elif isinstance(node, ast.Lambda) and _encloses(node, code):
            found = [ast.copy_location(ast.Return(node.body), node.body)]
    return found


def _defines(node: ast.FunctionDef, code: CodeType) -> bool:
    first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
    return node.name == code.co_name and first_line == code.co_firstlineno


def _encloses(node: ast.Lambda, code: CodeType) -> bool:
    """Return True if the code is a lambda's that lies within the node. A line may hold several."""
    if code.co_name != "<lambda>":
        return False
    spots = [(line, at) for line, _, at, end in code.co_positions() if line and at and end]
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return bool(spots) and all(start <= spot < end for spot in spots)


@lru_cache(maxsize=8)
def _parse(filename: str) -> tuple[ast.AST, set[CodeType]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # The import has given them already.
            tree = ast.parse("".join(linecache.getlines(filename)))
            return tree, set(_nested(compile(tree, filename, "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return ast.Module([], []), set()


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _require_known(value: Any, name: str) -> Any:
    if value is _MISSING:
        raise NotPlain(f"{name} cannot be found")
    return value


def _module(name: str) -> Any:
    """Return a module that is already imported. Importing one could run any code."""
    if sys.modules.get(name) is None:
        raise NotPlain(f"{name} has not been imported yet")
    return sys.modules[name]


def _not_a_form(node: ast.AST) -> NotPlain:
    return NotPlain(f"`{_first_line(node)}` is not one of the plain forms")


@lru_cache(maxsize=1024)
def _first_line(node: ast.AST) -> str:
    return ast.unparse(node).splitlines()[0][:80]
