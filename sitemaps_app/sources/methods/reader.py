"""Read a function's syntax tree against a short list of allowed forms."""

from __future__ import annotations

import ast
import builtins
import operator
import sys
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from importlib.util import resolve_name
from types import FunctionType, MethodType
from typing import Any

from django.urls.base import reverse

from ..base import Route
from ..signatures import signature
from .formulas import Call, Column, NotPlain, PlainMethod, parts_of
from .instances import require_plain_rows
from .names import Bound, Names, Row, bind
from .syntax import body_of

_CONSTANTS = (str, int, float, bool, type(None), Decimal, date, datetime)
_OPERATORS = {ast.Add: operator.add, ast.Mod: operator.mod}
_DEEPEST = 10


class _Tuple(list[Any]):
    """One that the function writes out. Any other list, tuple or dict might change."""


class _List(list[Any]):
    pass


class _Dict(dict[str, Any]):
    pass


def read_method(method: Callable[[Any], Any], model: Any, queryset: Any) -> PlainMethod:
    """Raises NotPlain."""
    require_plain_rows(queryset)
    reader = _Reader(Names(queryset))
    formula = reader.value(reader.call(method, [Row(model)], {}))
    used = set(map(id, parts_of(formula)))
    if not used.issuperset(map(id, reader.steps)):
        raise NotPlain("it works out a value that it does not use, and that may raise")
    return PlainMethod(method, formula, reader.names.needs)


class _Reader:
    def __init__(self, names: Names) -> None:
        self.names = names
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
            names, count = list(kwargs), len(args)
            return self.apply(
                lambda *v: str.format(*v[:count], **dict(zip(names, v[count:], strict=True))),
                [*args, *kwargs.values()],
            )
        if type(function) is not FunctionType or self._depth == _DEEPEST:
            name = getattr(function, "__name__", type(function).__name__)
            raise NotPlain(f"calling {name}() is not one of the plain forms")
        try:
            bound = signature(function, follow_wrapped=False).bind(*args, **kwargs)
        except TypeError as error:
            raise NotPlain(str(error)) from None
        bound.apply_defaults()
        if function is reverse:
            return self._route(**bound.arguments)
        self._depth += 1
        result = _Frame(self, function, dict(bound.arguments)).run()
        self._depth -= 1
        return result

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
        """As a formula."""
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
    """One call of one function."""

    def __init__(self, reader: _Reader, function: FunctionType, local: dict[str, Any]) -> None:
        self.reader, self.function, self.code, self.local = (
            reader,
            function,
            function.__code__,
            local,
        )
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
                    error.place = error.place or f"{self.code.co_filename}:{statement.lineno}"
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
                    self.local[alias.asname or alias.name] = self.reader.names.get(
                        module, alias.name
                    )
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
                return self._finish(reader.names.get(self.read(owner), name))
            case ast.Call(function, args, keywords) if all(each.arg for each in keywords):
                named = {str(each.arg): self.read(each.value) for each in keywords}
                return reader.call(self.read(function), list(map(self.read, args)), named)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return reader.apply(_OPERATORS[type(op)], [self.read(left), self.read(right)])
            case ast.JoinedStr(parts):
                return self._f_string(parts)
            case ast.Tuple(items) | ast.List(items):
                return (_Tuple if isinstance(node, ast.Tuple) else _List)(map(self.read, items))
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
        raise NotPlain(f"nothing is known of {name}")

    def _inherited(self, name: str) -> Any:
        owner, after = self._first_argument, self._look_up("__class__")
        kind = owner.model if type(owner) is Row else type(owner)
        for base in kind.__mro__[kind.__mro__.index(after) + 1 :] if after in kind.__mro__ else ():
            if name in vars(base):
                return bind(vars(base)[name], owner, kind, name)
        raise NotPlain(f"nothing is known of super().{name}")


def _module(name: str) -> Any:
    """An import may do anything, so only one that has been done counts."""
    if sys.modules.get(name) is None:
        raise NotPlain(f"{name} has not been imported yet")
    return sys.modules[name]


def _not_a_form(node: ast.AST) -> NotPlain:
    return NotPlain(f"`{ast.unparse(node).splitlines()[0][:80]}` is not one of the plain forms")
