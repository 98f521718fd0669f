import shlex

from django.utils import timezone

from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.examples import blocks


def test_the_commands_in_the_docs(run, indexnow, google):
    register_list("/a/", name="products", lastmod=timezone.now())
    google.properties = {"sc-domain:site.test": "siteFullUser"}
    for line in "".join(blocks("docs/submitting.md", language="sh")).splitlines():
        if line.startswith("python manage.py "):
            assert run(*shlex.split(line, comments=True)[2:])
    assert set(indexnow.urls) == {f"{ORIGIN}/a/"}
    assert list(google.submitted["sc-domain:site.test"]) == [f"{ORIGIN}/sitemap.xml"]
