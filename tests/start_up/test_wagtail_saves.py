"""An IndexNow key on a Wagtail site, whichever release of django-tasks that pins."""

import pytest

from tests.crawler import ORIGIN
from tests.scratch_site import run_site
from tests.start_up.tools import BLOG, KEY, WRITE

pytest.importorskip("wagtail", reason="needs the cms dependency group")


def test_a_save_goes_through(tmp_path):
    found = run_site(
        tmp_path,
        BLOG,
        apps=["blog", "wagtail", "django.contrib.auth", "django.contrib.contenttypes"],
        fill=WRITE,
        STATIC_URL="/static/",
        SITEMAPS_INDEXNOW_KEY=KEY,
        SILENCED_SYSTEM_CHECKS=["sitemaps_app.W041"],
    )
    assert list(found) == [f"{ORIGIN}/posts/1/"]
