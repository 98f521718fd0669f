import pytest
from django.contrib.sitemaps import Sitemap
from django.urls import reverse

from sitemaps_app import register
from tests.crawler import ORIGIN, listed


@pytest.mark.parametrize("alternates", [False, True])
def test_a_language_with_no_hreflang_code_matters_only_where_links_are_written(
    settings, log, alternates
):
    class Pages(Sitemap):
        i18n = True

        def items(self):
            return ["about"]

        def location(self, name):
            return reverse(name)

    settings.LANGUAGES = [("en", "English"), ("kab", "Kabyle")]
    Pages.alternates = alternates
    register({"pages": Pages})
    assert listed() == [f"{ORIGIN}/en/about/", f"{ORIGIN}/kab/about/"]
    assert any("link left out" in line for line in log.warnings) is alternates
