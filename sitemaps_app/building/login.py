"""Find the pages that Django's LoginRequiredMiddleware closes to anonymous visitors."""

from collections.abc import Sequence
from urllib.parse import unquote

from django.conf import settings
from django.db import Error as DatabaseError
from django.urls import get_script_prefix, get_urlconf, resolve
from django.utils import translation

from ..conf import Origin
from ..private_api import is_language_prefix_patterns_used
from ..robots import paths_on

REASON = "its view needs a login: LoginRequiredMiddleware is on, and it has no @login_not_required"


def is_login_required() -> bool:
    """Return True if the site has Django's own class. A subclass may have other rules."""
    return "django.contrib.auth.middleware.LoginRequiredMiddleware" in settings.MIDDLEWARE


def behind_login(origin: Origin, urls: Sequence[str | None]) -> list[int]:
    """Return the positions of the origin's own URLs whose views need a login."""
    if not is_login_required():
        return []
    paths = enumerate(paths_on(origin, urls))
    return [position for position, path in paths if _view_needs_login(path)]


def needs_login(origin: Origin, url: str) -> bool:
    return bool(behind_login(origin, [url]))


def _view_needs_login(full_path: str) -> bool:
    path, prefix = unquote(full_path.partition("?")[0]), get_script_prefix()
    if not path.startswith(prefix):
        return False
    path_info = "/" + path.removeprefix(prefix)
    try:
        with translation.override(_language_of(path_info)):
            view = resolve(path_info).func
    except DatabaseError:
        raise
    except Exception:  # No pattern matches, or a path converter of the site's has raised.
        return False
    return bool(getattr(view, "login_required", True))


def _language_of(path_info: str) -> str | None:
    """Return the language that LocaleMiddleware takes from the path, or else the active one."""
    urlconf = get_urlconf() or settings.ROOT_URLCONF
    has_prefixes, default_has_prefix = is_language_prefix_patterns_used(urlconf)
    if has_prefixes:
        language = translation.get_language_from_path(path_info)
        if language:
            return language
        if not default_has_prefix:
            return settings.LANGUAGE_CODE
    return translation.get_language()
