import pytest

from sitemaps_app import ModelSource, Source, register
from tests.crawler import crawl, listed, parts, section
from tests.scratch_site import run_site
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


def declare(name):
    return f"""
        from sitemaps_app import Source, register

        @register
        class {name}(Source):
            def items(self):
                return ["/{name}/"]
    """


def test_sitemaps_py_is_found_in_each_app_and_beside_the_urlconf(tmp_path):
    files = {"shop/sitemaps.py": declare("Shop"), "config/sitemaps.py": declare("Root")}
    found = run_site(tmp_path, files | {"blog/models.py": ""}, apps=["shop", "blog"])
    assert sorted(found) == ["https://www.site.test/Root/", "https://www.site.test/Shop/"]


@pytest.mark.parametrize("package", ["shop", "config"])
def test_a_broken_sitemaps_py_is_not_passed_over(package, tmp_path):
    files = {"shop/models.py": "", f"{package}/sitemaps.py": "import no_such_module"}
    with pytest.raises(RuntimeError, match="No module named 'no_such_module'"):
        run_site(tmp_path, files, apps=["shop"])
