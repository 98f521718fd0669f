"""Find the syntax tree that a function was compiled from."""

from __future__ import annotations

import ast
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

from .formulas import NotPlain


def body_of(code: CodeType) -> list[ast.stmt]:
    if (body := _find(code.co_filename, code)) is None:
        raise NotPlain(f"the source of {code.co_qualname} is missing, or has changed on disk")
    return body


@lru_cache(maxsize=1024)
def _find(filename: str, code: CodeType) -> list[ast.stmt] | None:
    tree, compiled = _parse(filename)
    if code not in compiled:
        return None
    spots = [(line, at) for line, _, at, end in code.co_positions() if line and at and end]
    found: list[ast.stmt] | None = None
    for node in ast.walk(tree):  # Outermost first, so the innermost match stays.
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if (
                min([node.lineno, *(each.lineno for each in node.decorator_list)])
                == code.co_firstlineno
            ):
                found = node.body
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>":
            # One line may hold several.
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            if spots and all(start <= spot < end for spot in spots):
                found = [ast.copy_location(ast.Return(node.body), node.body)]
    return found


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
