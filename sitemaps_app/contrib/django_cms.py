"""What a `CMSSitemap` must hear of. Nothing else imports django CMS."""

from __future__ import annotations

from functools import cache, wraps
from typing import Any

from cms.models import Page, PageContent, PageUrl
from cms.signals import post_obj_operation
from django.apps import apps
from django.dispatch import Signal

from .kinds import PagedKind

_changed = Signal()


class CMSKind(PagedKind):
    # It writes most paths with update(), and tells of that with signals.
    depends_on = (Page, PageContent, PageUrl, post_obj_operation, _changed)

    def connect(self) -> None:
        _connect()


@cache
def _connect() -> None:
    if apps.is_installed("djangocms_versioning"):
        from djangocms_versioning.signals import post_version_operation

        post_version_operation.connect(_relay, sender=PageContent)

    # A new home page changes the paths of two trees, and neither saves a row nor sends a signal.
    original = Page.set_as_homepage

    @wraps(original)
    def set_as_homepage(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        _relay(Page)
        return result

    Page.set_as_homepage = set_as_homepage


def _relay(sender: Any, **_: Any) -> None:
    _changed.send(sender)
