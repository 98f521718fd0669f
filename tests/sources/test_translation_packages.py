"""The docs' examples for django-parler and django-modeltranslation, on the real packages."""

import pytest

from tests import examples
from tests.crawler import ORIGIN
from tests.scratch_site import run_site

URLCONF = """
    from django.conf.urls.i18n import i18n_patterns
    from django.urls import include, path

    urlpatterns = [
        path("", include("sitemaps_app.urls")),
        *i18n_patterns(path("<slug:slug>/", lambda request, slug: None, name="product")),
    ]
"""
PARLER = {
    "shop/models.py": """
        from django.db import models
        from parler.models import TranslatableModel, TranslatedFields

        class Product(TranslatableModel):
            translations = TranslatedFields(slug=models.SlugField())
    """,
    "fill": """
        from shop.models import Product

        Product.objects.language("en").create(slug="chair").create_translation("de", slug="stuhl")
        Product.objects.language("en").create(slug="desk")
        Product.objects.language("ja").create(slug="futon")
    """,
}
MODELTRANSLATION = {
    "shop/models.py": """
        from django.db import models

        class Product(models.Model):
            slug = models.SlugField()
    """,
    "shop/translation.py": """
        from modeltranslation.translator import translator
        from .models import Product

        translator.register(Product, fields=["slug"])
    """,
    "fill": """
        from shop.models import Product

        Product.objects.create(slug_en="chair", slug_de="stuhl")
        Product.objects.create(slug_en="desk")
        Product.objects.create(slug_ja="futon")
    """,
}


@pytest.mark.parametrize(
    ("package", "files"),
    [("parler", PARLER), ("modeltranslation", MODELTRANSLATION)],
    ids=["parler", "modeltranslation"],
)
@pytest.mark.slow
def test_each_product_is_listed_in_the_languages_it_has(package, files, tmp_path):
    files = {**files, "config/urls.py": URLCONF}
    [files["shop/sitemaps.py"]] = examples.blocks("docs/languages.md", f"django-{package}")
    found = run_site(
        tmp_path,
        files,
        fill=files.pop("fill"),
        apps=[package, "shop"],
        LANGUAGE_CODE="en",
        LANGUAGES=[("en", "English"), ("de", "German"), ("ja", "Japanese")],
    )
    chair = {"en": f"{ORIGIN}/en/chair/", "de": f"{ORIGIN}/de/stuhl/"}
    assert set(found) == {*chair.values(), f"{ORIGIN}/en/desk/", f"{ORIGIN}/ja/futon/"}
    assert found[chair["en"]] == found[chair["de"]] == chair


@pytest.mark.slow
def test_a_new_slug_shows_though_parler_caches_translations(tmp_path):
    files = {
        "shop/models.py": PARLER["shop/models.py"],
        "shop/sitemaps.py": """
            from sitemaps_app import register
            from .models import Product

            register(Product, location=lambda product: f"/{product.slug}/")
        """,
    }
    fill = """
        from shop.models import Product
        from tests.crawler import crawl

        product = Product.objects.create(slug="old")
        crawl()
        product.slug = "new"
        product.save_translations()
    """
    found = run_site(tmp_path, files, fill=fill, apps=["parler", "shop"], SITEMAPS_TIMEOUT=3600)
    assert list(found) == [f"{ORIGIN}/new/"]
