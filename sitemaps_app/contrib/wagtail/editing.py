"""Tell from Wagtail's saves and signals which pages have changed for the public."""

from __future__ import annotations

from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connections, router
from django.db.models.signals import post_delete, post_save, pre_save
from wagtail.signals import page_slug_changed, page_unpublished, post_page_move

from ...caching.invalidation import Change, after_commit
from ...caching.receivers import watching
from ...caching.watched import as_model
from ...protocol.entries.text import several
from ...sources.registry import Registration
from .models import Page

# What a draft, a lock and the like write to the row of a live page.
_EDITORS_ONLY = {
    *("draft_title", "has_unpublished_changes", "latest_revision", "latest_revision_created_at"),
    *("locked", "locked_at", "locked_by", "numchild", "live_revision"),
}
_WAS_LIVE = "_sitemaps_was_live"  # On a page, while it is being saved.


def connect() -> None:
    for model in apps.get_models():
        if issubclass(model, Page):
            pre_save.connect(_before_save, sender=model)
            post_save.connect(_saved, sender=model)
    post_delete.connect(_deleted, sender=Page)
    page_unpublished.connect(_changed)  # Before a delete too.
    page_slug_changed.connect(_renamed)
    post_page_move.connect(_moved)


def _before_save(instance: Any, using: str, update_fields: Any, **_: Any) -> None:
    # Only the database can tell a draft from a page that is being taken down by hand.
    if instance.pk and is_public(update_fields) and not instance.live:
        was_live = Page._base_manager.using(using).filter(pk=instance.pk, live=True).exists()
        vars(instance)[_WAS_LIVE] = was_live


def _saved(instance: Any, update_fields: Any, **_: Any) -> None:
    if vars(instance).pop(_WAS_LIVE, False) or (is_public(update_fields) and instance.live):
        _changed(instance)


def _deleted(instance: Any, **_: Any) -> None:
    if instance.live:
        _changed(instance)


def _renamed(instance: Any, instance_before: Any, **_: Any) -> None:
    if instance_before.numchild:  # The page itself has been saved, but not those below it.
        _tell(instance, None)


def _moved(instance: Any, url_path_before: str, url_path_after: str, **_: Any) -> None:
    if instance.numchild and url_path_before != url_path_after:
        _tell(instance, None)


def _changed(instance: Any, **_: Any) -> None:
    keys = {instance.pk}
    if getattr(settings, "WAGTAIL_I18N_ENABLED", False) and any(map(_is_by_page, _sources())):
        pages = Page._base_manager.using(router.db_for_write(Page, instance=instance))
        translations = pages.filter(translation_key=instance.translation_key)
        keys.update(translations.values_list("pk", flat=True))
    _tell(instance, keys)


def _tell(page: Any, keys: set[int] | None) -> None:
    changes = [Change(each, keys if _is_by_page(each) else None) for each in _sources()]
    after_commit(changes, connections[router.db_for_write(Page, instance=page)])


def _sources() -> list[Registration]:
    return [each for each in watching() if each.kind.hears(Page)]


def _is_by_page(registration: Registration) -> bool:
    """With a page type in `depends_on`, any page's entries may follow from any other."""
    models = filter(None, map(as_model, several(registration.source_class.depends_on)))
    return bool(registration.kind.supplied) and not any(issubclass(m, Page) for m in models)


def is_public(update_fields: Any) -> bool:
    return update_fields is None or not update_fields <= _EDITORS_ONLY
