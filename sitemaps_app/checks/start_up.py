"""Keep start-up and the checks themselves from stopping a command such as `migrate`."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage
from django.urls import get_resolver

from ..protocol.entries.text import one_line
from ..sources.mishaps import mishaps
from .messages import message

Check = Callable[..., list[CheckMessage]]


def check_start_up(**_: Any) -> list[CheckMessage]:
    return [message(*result, about) for about, result in mishaps.items()]


@cache  # Django keeps its checks in a set, and tests may start the app again.
def guarded(check: Check) -> Check:
    @wraps(check)
    def run(**keywords: Any) -> list[CheckMessage]:
        if getattr(settings, "ROOT_URLCONF", None):
            # Now, as Django's own check does, and not later with the database closed.
            _ = get_resolver().url_patterns
        try:
            return check(**keywords)
        except Exception as error:
            text = f"{check.__name__} could not finish: {one_line(error)}."
            hint = "Look for the cause in your sources and SITEMAPS_ settings."
            return [message("W042", text, hint)]

    return run
