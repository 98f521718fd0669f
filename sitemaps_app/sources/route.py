from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Route:
    """A location spelled like a call to `reverse()`, whose arguments may be ORM expressions."""

    viewname: str | Callable[..., Any]
    _: KW_ONLY
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] | None = None
