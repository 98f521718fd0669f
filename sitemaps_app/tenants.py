"""Save and restore the choices that middleware makes outside its own thread.

Those are SITE_ID and a database's address and options, which all threads share, and the schema that
django-tenants keeps on a connection.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.signals import request_finished, request_started, setting_changed
from django.db import connections
from django.dispatch import receiver

# Not the password: one that changes alone has been renewed, so the new one stays.
_CHOICES = ("NAME", "HOST", "PORT", "USER", "OPTIONS")


class SharedSettings:
    """A snapshot of the settings by which middleware may pick a tenant."""

    def __init__(self) -> None:
        self._site_id = getattr(settings, "SITE_ID", None)
        # Middleware may change an entry of DATABASES, or put another in its place.
        self._databases = [
            (alias, entry, _copy(entry)) for alias, entry in list(settings.DATABASES.items())
        ]

    def restore(self) -> None:
        if getattr(settings, "SITE_ID", None) is not self._site_id:
            settings.SITE_ID = self._site_id
        for alias, entry, saved in self._databases:
            settings.DATABASES[alias] = entry
            if any(entry.get(name, {}) != saved.get(name, {}) for name in _CHOICES):
                entry.update(_copy(saved))


def _copy(entry: dict[str, Any]) -> dict[str, Any]:
    return {**entry, "OPTIONS": dict(entry.get("OPTIONS", {}))}


class _CurrentRequest(threading.local):
    settings_at_start: SharedSettings | None = None  # None outside a request.


_request = _CurrentRequest()


@receiver(request_started)
def _save_settings(**_: Any) -> None:
    _request.settings_at_start = SharedSettings()


@receiver([request_finished, setting_changed])
def _forget_settings(**_: Any) -> None:
    _request.settings_at_start = None


def is_in_request() -> bool:
    return _request.settings_at_start is not None


@contextmanager
def settings_before_middleware() -> Iterator[None]:
    """Use the settings that the current request began with, and then give it its own back."""
    own = SharedSettings()
    if _request.settings_at_start:
        _request.settings_at_start.restore()
    try:
        yield
    finally:
        own.restore()


class Schemas:
    """A snapshot of the django-tenants schema of each of this thread's connections."""

    def __init__(self) -> None:
        self._tenants = {
            each.alias: (each.tenant, each.include_public_schema) for each in tenant_connections()
        }

    def restore(self) -> None:
        """Select the same schemas in the current thread, which may be another one."""
        for alias, (tenant, include_public) in self._tenants.items():
            connection: Any = connections[alias]
            if connection.tenant is not tenant:
                connection.set_tenant(tenant, include_public)


def current_schema() -> str | None:
    """Return the django-tenants schema; None for the public one, which all tenants share."""
    public = getattr(settings, "PUBLIC_SCHEMA_NAME", "public")
    names = (connection.schema_name for connection in tenant_connections())
    return next((name for name in names if name != public), None)


def tenant_connections() -> list[Any]:
    """Return the connections of django-tenants, each of which holds its current schema."""
    return [each for each in connections.all(initialized_only=True) if hasattr(each, "set_tenant")]
