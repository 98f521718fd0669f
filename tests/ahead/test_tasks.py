import subprocess
import sys

import django
import pytest

from sitemaps_app.tasks import build_file
from tests.ahead.commands import register_breakable, register_overflowing, run
from tests.crawler import ORIGIN, listed, section
from tests.examples import ROOT
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import unseen, upto, urls

INDEX = f"{ORIGIN}/sitemap.xml"
PART = f"{ORIGIN}/sitemap-page-1.xml"
FRAMEWORK = "django.tasks" if django.VERSION >= (6, 0) else "django_tasks"


def test_the_index_gives_the_other_files(pages):
    others = build_file.call(INDEX)
    names = ["page-1", "page-2", "page-3", "page", "list-1", "list"]
    assert others == [f"{ORIGIN}/sitemap-{name}.xml" for name in names]
    assert [build_file.call(url) for url in others] == [[]] * 6
    assert run("sitemap_build").tally == {"fresh": 7}


def test_a_fresh_file_is_built_again_only_by_force(pages):
    build_file.call(PART)
    with unseen():
        Page.objects.filter(pk=1).update(updated_at=None)
    build_file.call(PART)
    assert section(PART).items[0].lastmod
    build_file.call(" HTTPS://WWW.site.test:443/sitemap-page-1.xml/\n", force=True)
    assert section(PART).items[0].lastmod is None


def test_a_site_under_a_path(pages, settings):
    django.urls.set_script_prefix("/shop/")
    try:
        first, *_ = build_file.call(f"{ORIGIN}/shop/sitemap.xml")
        assert build_file.call(first) == []
        with queries() as seen:
            assert len(section(f"{ORIGIN}/shop/sitemap-page-1.xml").locs) == 10
        assert seen == []
    finally:
        django.urls.clear_script_prefix()


@pytest.mark.usefixtures("small_files")
def test_the_task_whose_section_overflows_builds_what_replaces_it(log):
    expected = register_overflowing()
    for url in reversed(build_file.call(INDEX)):
        build_file.call(url)
    assert "overflowed" in log.errors[0]
    with queries() as seen:
        assert listed() == listed("/sitemap-wide.xml") == expected
    assert seen == []


def test_a_section_that_lost_its_rows_in_the_queue_leaves_the_index(pages):
    build_file.call(INDEX)
    Page.objects.filter(pk__lte=10).delete()  # Never committed, so no file hears of it.
    assert build_file.call(PART) == []
    assert listed()[:-1] == urls(range(11, 26))


def test_a_failed_build_raises_even_with_a_good_copy_to_stand_in(log):
    broken, url = register_breakable(), f"{ORIGIN}/sitemap-keys-1.xml"
    build_file.call(url)
    broken.update(upto(10))
    with pytest.raises(Exception, match="no address"):
        build_file.call(url, force=True)
    assert len(section(url).locs) == 10


def test_a_failing_source_does_not_keep_the_others_from_their_workers(pages, log):
    register_breakable().add("items")
    assert PART in build_file.call(INDEX)


def test_an_index_that_fails_raises(log):
    register_breakable().add("items")
    with pytest.raises(Exception, match="no such table"):
        build_file.call(INDEX)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "/sitemap.xml",
        "www.site.test/sitemap.xml",
        f"{ORIGIN}/sitemap-gone-1.xml",
        f"{ORIGIN}/sitemap-page-1.txt",
        f"{ORIGIN}/page.xml",
        f"{ORIGIN}/shop/sitemap-page.xml",
    ],
)
def test_other_urls_are_refused(pages, url):
    with pytest.raises(ValueError, match=r"sitemap\.xml"):
        build_file.call(url)


def test_enqueue_hands_over_each_file_that_is_not_fresh(pages, settings):
    backends = pytest.importorskip(FRAMEWORK).task_backends
    settings.TASKS = {"default": {"BACKEND": f"{FRAMEWORK}.backends.dummy.DummyBackend"}}
    section(PART)
    result = run("sitemap_build", "page", "--enqueue")
    assert result.tally == {"built": 1, "enqueued": 3, "fresh": 1}
    assert "No worker will get these tasks" in result.warnings
    assert [each.args for each in backends["default"].results] == [
        [f"{ORIGIN}/sitemap-{name}.xml"] for name in ("page-2", "page-3", "page")
    ]


def test_enqueue_passes_force_on(pages):
    pytest.importorskip(FRAMEWORK)
    run("sitemap_build")
    Page.objects.update(updated_at=None)
    assert run("sitemap_build", "--enqueue", "--force").tally == {"built": 1, "enqueued": 6}
    assert section(PART).items[0].lastmod is None


def test_a_task_that_fails_inline_fails_the_command(log):
    pytest.importorskip(FRAMEWORK)
    register_breakable().update(upto(10))
    result = run("sitemap_build", "--enqueue")
    assert result.tally == {"built": 1, "enqueued": 3, "failed": 1}
    assert "sitemap-keys-1.xml" in result.error


@pytest.mark.skipif(django.VERSION >= (6, 0), reason="Django has the framework built in.")
def test_enqueue_without_the_extra_gives_the_install_line():
    script = (
        "import sys; sys.modules['django_tasks'] = None\n"
        "from django.core.management import execute_from_command_line as run\n"
        f"run(['', 'sitemap_build', '--enqueue', '--skip-checks', '--base-url={ORIGIN}'])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("CommandError")
    assert 'pip install "django-tasks' in done.stderr
