"""What sitemap_check takes and prints."""

import json
import re
from io import StringIO

import pytest
from django.core.management import call_command
from django.http import HttpResponse

from sitemaps_app import register
from sitemaps_app.audit.kinds import Kind
from tests.audit.site import plant, planted, report, run
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.examples import ROOT
from tests.testapp.models import Page
from tests.testapp.rows import add, upto


@pytest.fixture
def five_missing_pages():
    register(Page)
    for page in add(upto(5)):
        plant(page.get_absolute_url(), status=404)


def test_a_clean_site_gets_a_table_and_a_summary():
    register_list("/a/")
    text, error = run()
    assert error is None
    assert re.search(r"^  list +1 +1 +\d+ +\d\.\d\d +0 +1$", text, re.MULTILINE)
    assert text.endswith("Checked 1 entry and 1 page: 0 errors, 0 warnings, 0 hints.\n")
    assert run("--verbosity=0") == ("", None)


def test_how_a_source_is_read_shows_only_with_verbosity_2():
    add(upto(1))
    register(Page, location=lambda page: f"/p/{page.pk}/".lower())
    assert len(run()[0].splitlines()) == 5
    text, _ = run("--verbosity=2")
    assert "  page is built from instances.\n    location is called for each row: " in text


def test_findings_are_grouped_with_a_few_examples(five_missing_pages):
    text, error = run()
    assert error == "Checked 5 entries and 5 pages: 5 errors, 0 warnings, 0 hints."
    assert "ERROR bad-status (5): A page does not answer 200\n" in text
    assert len(re.findall(rf"  page, row (\d), {ORIGIN}/p/\1/\n    404 Not Found\n", text)) == 3
    assert "  ... and 2 more\n  Fix: Make items() agree" in text
    assert run("--verbosity=2")[0].count("404 Not Found") == 5


def test_json_has_every_finding(five_missing_pages):
    result = report()
    assert (result["ok"], result["counts"]) == (False, {"error": 5, "warning": 0, "hint": 0})
    assert sorted(finding["row"] for finding in result["findings"]) == list("12345")
    assert all(all(finding.values()) for finding in result["findings"])


def test_json_stands_alone_on_standard_output(capsys):
    register_list("/a/")
    planted["/a/"] = lambda request: print("debugging") or HttpResponse()  # noqa: T201
    call_command("sitemap_check", "--format", " JSON")
    out, err = capsys.readouterr()
    assert json.loads(out)["ok"]
    assert err == "debugging\n"


def test_warnings_fail_only_under_strict():
    register_list("/a/", "/a/")
    assert run()[1] is None
    assert run("--strict")[1].endswith("0 errors, 1 warning, 0 hints.")


def test_a_rows_text_cannot_forge_a_line_of_the_report():
    register_list("/a/", "no\nERROR \x1b[2J\ud800")
    text, _ = run()
    assert all(map(str.isprintable, text.split("\n")))
    assert text.count("\nERROR") == 1


def test_sources_are_chosen_by_name():
    register_list("/a/", name="one")
    register_list("/b/", name="two")
    assert [tally["source"] for tally in report(" Two ", "two")["sources"]] == ["two"]
    assert run("three") == ("", "No sitemap source is named 'three'. The known ones: one, two.")


def test_a_site_with_no_source_does_not_pass():
    assert "No sitemap source is registered" in run()[1]


@pytest.mark.parametrize("value", ["-1", "some", "2.5", "", "9" * 5000])
def test_a_bad_number_of_pages_is_refused(value):
    register_list("/a/")
    assert 'give digits, or "all"' in run(f"--pages={value}")[1]


def test_every_listed_origin_is_checked_unless_one_is_given(settings):
    register_list("/a/")
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://b.test"]
    assert [tally["origin"] for tally in report()["sources"]] == [ORIGIN, "https://b.test"]
    settings.SITEMAPS_BASE_URL = None
    assert "--base-url" in run()[1]
    assert report("--base-url", "HTTPS://C.test/")["sources"][0]["origin"] == "https://c.test"


def test_progress_shows_on_a_terminal(monkeypatch):
    class Terminal(StringIO):
        def isatty(self):
            return True

    register_list("/a/")
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    run()
    assert re.search(r" entries .* pages ", terminal.getvalue(), re.DOTALL)


def test_the_docs_list_every_kind_at_its_level():
    text = (ROOT / "docs/checking.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `([a-z-]+)` \| (error|warning|hint) \|", text, re.MULTILINE)
    assert listed == [(kind.code, kind.level) for kind in Kind]
