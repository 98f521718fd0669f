from typing import Any

from django.core.checks import CheckMessage

from ..sources.mishaps import mishaps
from .messages import message


def check_start_up(**_: Any) -> list[CheckMessage]:
    return [message(*result, about) for about, result in mishaps.items()]
