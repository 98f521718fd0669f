"""Living with a finding: `--ignore`, and `ignore=` in a test."""

import pytest

from sitemaps_app.testing import assert_sitemap_ok
from tests.audit.baselines import urlset
from tests.audit.site import found, plant, report, run
from tests.declare import register_list


@pytest.fixture(autouse=True)
def _two_errors_and_a_warning():
    register_list("/a/", "/b/", "/None/")
    plant("/a/", status=404)
    plant("/b/", status=404)


def test_ignored_findings_are_counted_but_neither_shown_nor_fatal():
    text, error = run("--ignore=bad-status")
    assert error is None
    assert "bad-status" not in text
    assert "WARNING none-in-url" in text
    assert text.endswith(": 0 errors, 1 warning, 0 hints, 2 ignored.\n")

    result = report("--ignore=bad-status", "--strict")
    assert result["ok"] is False
    assert result["counts"] == {"error": 0, "warning": 1, "hint": 0, "ignored": 2}
    assert [finding["kind"] for finding in result["findings"]] == ["none-in-url"]


@pytest.mark.parametrize(
    "options",
    [["--ignore=bad-status", "--ignore=none-in-url"], ["--ignore= BAD_STATUS, none-in-url"]],
)
def test_several_kinds(options):
    result = report("--strict", *options)
    assert (result["ok"], result["counts"]["ignored"], result["findings"]) == (True, 3, [])


def test_an_ignored_finding_still_explains_another(save):
    register_list("/c/", name="broken", items=lambda: 1 / 0)
    ignore = "--ignore=bad-status,none-in-url,failing-source"
    [(kind, cause)] = found(f"--against={save(urlset('/c/'))}", ignore, fields=["kind", "cause"])
    assert kind == "lost-page"
    assert cause.endswith("it may belong to broken, which cannot be built")


def test_an_unknown_kind():
    assert run("--ignore=same-lastmods") == (
        "",
        "--ignore: 'same-lastmods' is not a kind of finding. Did you mean 'same-lastmod'?",
    )
    with pytest.raises(ValueError, match=r"'W002' is not a kind of finding\. Choose from: "):
        assert_sitemap_ok(ignore=["W002"])


def test_in_a_test():
    assert_sitemap_ok(ignore="bad-status")
    assert_sitemap_ok(ignore=["bad-status", "none-in-url"], strict=True)
    with pytest.raises(AssertionError, match="0 errors, 1 warning, 0 hints, 2 ignored"):
        assert_sitemap_ok(ignore=["bad-status"], strict=True)
