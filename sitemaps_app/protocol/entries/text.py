"""Text that XML can hold, and values that may be one or several."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from django.core.files import File
from django.utils.functional import Promise

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def clean_text(value: object, length: int | None = None) -> str:
    return _NOT_IN_XML.sub("", str(value)).strip()[:length]


def quoted(value: object) -> str:
    """A user's value for a message: short, and on one line."""
    text = repr(str(value) if isinstance(value, Promise) else value)
    return text if len(text) <= 120 else f"{text[:117]}..."


def one_line(cause: object) -> str:
    """A reason for a log. It may quote a row's text, which must not start a line of its own."""
    text = str(cause)[:500]
    if isinstance(cause, Exception) and type(cause) is not ValueError:
        text = f"{type(cause).__name__}: {text}"
    return text if text.isprintable() else repr(text)[1:-1]


def several(value: Any) -> Iterable[Any]:
    if value is None:
        return ()
    if isinstance(value, str | bytes | Promise | File | Mapping) or not isinstance(value, Iterable):
        return (value,)
    return value
