"""Settings and packages that the app cannot use, and that must cost the site nothing.

`.ci/try-install` runs these beside the old releases of django-tasks too.
"""

from importlib.metadata import version
from importlib.util import find_spec

import django
import pytest

from tests.crawler import ORIGIN
from tests.scratch_site import run_site
from tests.start_up.tools import BLOG, KEY, WRITE, warned

FRAMEWORK = "django.tasks" if django.VERSION >= (6, 0) else "django_tasks"
RELEASE = version("django-tasks") if find_spec("django_tasks") else ""
IS_TOO_OLD = RELEASE.startswith("0.7." if FRAMEWORK == "django_tasks" else "0.9.")
IMMEDIATE = {"BACKEND": f"{FRAMEWORK}.backends.immediate.ImmediateBackend"}


def assert_writes_go_through(folder, words, apps=(), **settings):
    settings |= warned("W041", words, WRITE) | {"SITEMAPS_INDEXNOW_KEY": KEY}
    del settings["LOGGING"]  # No save may so much as log an error.
    assert list(run_site(folder, BLOG, apps=["blog", *apps], **settings)) == [f"{ORIGIN}/posts/1/"]


@pytest.mark.skipif(IS_TOO_OLD or not find_spec(FRAMEWORK), reason="needs a tasks framework")
@pytest.mark.parametrize(
    "tasks",
    [{"mail": IMMEDIATE}, {"default": {**IMMEDIATE, "QUEUES": ["mail"]}}],
    ids=["no default backend", "no default queue"],
)
def test_tasks_with_no_default(tasks, tmp_path):
    assert_writes_go_through(tmp_path, "a backend named 'default'", TASKS=tasks)


@pytest.mark.skipif(not IS_TOO_OLD, reason="needs django-tasks 0.7, or 0.9 on Django 6")
def test_a_release_of_django_tasks_that_wagtail_pins(tmp_path):
    assert_writes_go_through(
        tmp_path,
        "older than 0.9" if FRAMEWORK == "django_tasks" else "made for django.tasks",
        apps=["django_tasks", "django_tasks.backends.database"],
        TASKS={"default": {"BACKEND": "django_tasks.backends.database.DatabaseBackend"}},
    )
