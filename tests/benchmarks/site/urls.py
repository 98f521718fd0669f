"""This app's views, and its peers at their best: few columns, no gzip, nothing stored."""

from django.conf.urls.i18n import i18n_patterns
from django.contrib.sitemaps import GenericSitemap, Sitemap, views
from django.http import HttpResponse
from django.urls import include, path
from django_sitemaps import Sitemap as LxmlSitemap

from .classes import CLASSES
from .models import Product, Translated


def rows(model):
    return model.objects.only("slug", "updated_at").order_by("pk")


class Products(Sitemap):
    def items(self):
        return rows(Product)

    def lastmod(self, product):
        return product.updated_at


class Translations(Products):
    i18n = alternates = True

    def items(self):
        return rows(Translated)


def first_section():
    return rows(Product).filter(pk__lte=50_000).iterator(2500)


def lxml_sitemap(request):
    sitemap = LxmlSitemap(build_absolute_uri=lambda url: f"https://www.site.test{url}")
    for product in first_section():
        sitemap.add(product.get_absolute_url(), lastmod=product.updated_at)
    return sitemap.response()


def bare_loop(request):
    return HttpResponse("".join(f"<loc>{row.get_absolute_url()}" for row in first_section()))


def page(request, slug, **_):
    return HttpResponse(slug)


generic = {"all": GenericSitemap({"queryset": rows(Product), "date_field": "updated_at"})}
urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("products/<slug:slug>/", page, name="product"),
    path(
        "django/<section>.xml",
        views.sitemap,
        {"sitemaps": {"all": Products, "five": Translations, **CLASSES}},
        name="django.contrib.sitemaps.views.sitemap",
    ),
    path("in/<slug:category>/<slug:slug>/", page, name="filed"),
    path("django-index.xml", views.index, {"sitemaps": {"all": Products}}),
    path("generic-index.xml", views.index, {"sitemaps": generic}),
    path("django-sitemaps.xml", lxml_sitemap),
    path("bare-loop", bare_loop),
    *i18n_patterns(path("products/<slug:slug>/", page, name="translated")),
]
