"""django CMS's pages, with or without djangocms-versioning. `test_sites.py` runs these."""

from contextlib import suppress
from random import Random

import pytest
from cms.sitemaps import CMSSitemap
from django.apps import apps
from django.contrib.sites.models import Site
from django.core import checks
from django.db import transaction

from tests import examples
from tests.cms.settings import SECOND
from tests.cms.tools import SEEDS, afresh, entries, paths  # noqa: F401
from tests.contrib.reference import djangos
from tests.crawler import ORIGIN
from tests.spies import queries

from .editor import HAS_SITE_ID, IS_VERSIONED, Editor


@pytest.fixture(autouse=True)
def registered(afresh):  # noqa: F811
    Site.objects.clear_cache()
    if IS_VERSIONED:  # It remembers the keys of content types, which each test makes anew.
        for each in apps.get_app_config("djangocms_versioning").cms_extension.versionables:
            vars(each).pop("content_types", None)
    examples.run("docs/migrating.md", "django CMS")


@pytest.mark.parametrize("seed", SEEDS)
def test_after_each_action_the_entries_are_the_cmss(seed):
    rng, states = Random(seed), set()
    editor = Editor(rng)
    for _ in range(10):
        editor.add()
    for action in rng.sample(Editor.ACTIONS * 2, 2 * len(Editor.ACTIONS)):
        with suppress(IndexError):  # No page to do it to.
            action(editor)
        # Under SITE_ID, Django writes that site's domain whatever the request's host.
        for origin in [ORIGIN] if HAS_SITE_ID else [ORIGIN, SECOND]:
            assert entries("cms", origin) == djangos(CMSSitemap, origin), action
        states.add((*paths("cms"), *paths("cms", SECOND)))
    assert len(states) > 12


def test_a_move_and_a_new_home_page():
    editor = Editor(Random())
    first, second = (editor.add(editor.sites[0], parent=None) for _ in range(2))
    editor.add(editor.sites[1], parent=None)
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    assert paths("cms") == ["/en/page-0/", "/en/page-1/"]
    assert paths("cms", SECOND) == (paths("cms") if HAS_SITE_ID else ["/en/page-2/"])
    with queries() as seen:
        paths("cms")
    assert seen == []

    editor.move(second, first)
    assert paths("cms") == ["/en/page-0/", "/en/page-0/page-1/"]
    first.refresh_from_db()
    with transaction.atomic():
        first.set_as_homepage()
    assert paths("cms") == ["/en/", "/en/page-1/"]


def test_site_id_picks_the_site(settings):
    editor = Editor(Random())
    for site in editor.sites:
        editor.add(site)
    settings.SITE_ID = editor.sites[1].pk
    assert paths("cms") == ["/en/page-1/"]


@pytest.mark.skipif(not IS_VERSIONED, reason="without versioning, every page is public")
def test_unpublishing_and_publishing_again():
    editor = Editor(Random())
    editor.add(editor.sites[0])
    assert paths("cms") == ["/en/page-0/"]
    editor.unpublish()
    assert paths("cms") == []
    editor.restore()
    assert paths("cms") == ["/en/page-0/"]
