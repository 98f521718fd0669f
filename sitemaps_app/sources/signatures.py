"""Read a function's signature without evaluating its annotations.

From Python 3.14, `inspect.signature()` raises NameError for an annotation that is imported only
under TYPE_CHECKING. `django.utils.inspect.signature()` avoids that, but early Django 5.2 lacks it.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any

_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _OPTIONS["annotation_format"] = Format.STRING


def signature(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    return inspect.signature(function, follow_wrapped=follow_wrapped, **_OPTIONS)
