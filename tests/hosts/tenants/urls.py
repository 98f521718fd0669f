from django.db import connection
from django.http import HttpResponse
from django.urls import include, path
from django_tenants.utils import schema_context

from sitemaps_app.tasks import build_file
from tests.hosts.tenants.shop.models import Product


def product(request, slug):
    return HttpResponse(status=200 if Product.objects.filter(slug=slug).exists() else 404)


def rename(request, slug):
    row = Product.objects.get()
    row.slug = slug
    row.save()
    return HttpResponse()


def rename_for(request, schema, slug):
    with schema_context(schema):
        return rename(request, slug)


def build(request):
    build_file.call(request.GET["url"])
    return HttpResponse(Product.objects.get().slug + " " + connection.schema_name)


urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("products/<slug:slug>/", product, name="product"),
    path("rename/<slug:slug>/", rename),
    path("rename/<slug:schema>/<slug:slug>/", rename_for),
    path("build/", build),
]
