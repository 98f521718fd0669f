"""sitemap_check and the test helpers, on the example site and as the docs show them."""

import json
import unittest
from io import StringIO

from django.core.management import call_command

from tests import examples
from tests.crawler import ORIGIN
from tests.project.expected import expected_paths


def test_the_example_site_passes_strictly(seeded):
    out = StringIO()
    arguments = ["--strict", "--pages=all", "--format=json", f"--base-url={ORIGIN}"]
    call_command("sitemap_check", *arguments, stdout=out)
    report = json.loads(out.getvalue())
    assert report["findings"] == []
    pages = sum(tally["pages"] for tally in report["sources"] if tally["source"] != "news")
    assert pages == len(expected_paths())


def test_the_test_case_in_the_docs_passes():
    namespace = examples.run("docs/checking.md", "In your tests")
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(namespace["SitemapTests"]).run(result)
    assert (result.testsRun, result.errors, result.failures) == (2, [], [])
