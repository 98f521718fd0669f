"""Each CMS is a site with settings of its own, so its cases run in a pytest of their own."""

import subprocess
import sys

import pytest

from tests.examples import ROOT


@pytest.mark.parametrize(
    ("package", "module"),
    [
        ("wagtail", "wagtail_site.settings"),
        ("cms", "django_cms_site.settings"),
        ("djangocms_versioning", "django_cms_site.versioned_settings"),
    ],
    ids=["wagtail", "django-cms", "versioning"],
)
def test_the_site(package, module):
    pytest.importorskip(package, reason="needs the cms dependency group")
    cases = f"tests/cms/{module.partition('.')[0]}/cases.py"
    options = [f"--ds=tests.cms.{module}", "--confcutdir=tests/cms", "--no-migrations"]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", *options, cases]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
