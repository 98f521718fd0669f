import pytest

from sitemaps_app import ModelSource, Source, register
from tests.crawler import crawl, listed, parts, section
from tests.testapp.models import BigKey, Page
from tests.testapp.rows import add, urls


@pytest.mark.parametrize(
    ("class_name", "name"),
    [("Pages", "pages"), ("HelpPagesSource", "helppages"), ("StaticSitemap", "static")],
)
def test_a_plain_source_is_named_after_its_class(class_name, name):
    declared = type(class_name, (Source,), {"items": lambda self: ["/a/"]})
    assert register(declared) is declared
    assert parts() == [f"{name}-1"]


def test_a_model_source_is_named_after_its_model():
    add([1], BigKey)
    register(BigKey)
    assert parts() == ["bigkey-1"]


@pytest.mark.parametrize("options", [{}, {"name": "shop_pages-2x"}])
def test_a_decorated_class_replaces_the_default_source(options):
    add([1, 2])

    @register(Page, **options)
    class Pages(ModelSource[Page]):
        def items(self):
            return super().items().filter(pk=2)

    assert issubclass(Pages, ModelSource)
    assert parts() == [f"{options.get('name', 'page')}-1"]
    assert listed() == urls([2])


def test_one_class_may_serve_under_several_names_with_keywords_of_its_own():
    add([1])

    class Pages(ModelSource):
        priority = 0.1

    register(Page, name="high", priority=0.9)(Pages)
    register(Page, name="low")(Pages)
    assert [item.priority for item in crawl()] == ["0.9", "0.1"]


def test_an_exact_name_wins_over_another_sources_part():
    add([1])
    add([2], BigKey)
    register(Page, name="shop")
    register(BigKey, name="shop-1")
    assert section("/sitemap-shop-1.xml").locs == urls([2])
