"""The shop's reads and writes are views, so that they pass through the package's middleware."""

from django.db import transaction
from django.db.models import F
from django.http import HttpResponse
from django.urls import include, path

from .models import Category, Product, listed_products, package


def home(request):
    """Run the sources' own queries, which a query cache then has the answers to."""
    paths = [product.get_absolute_url() for product in listed_products()]
    paths += [category.slug for category in Category.objects.order_by("pk")]
    Product.objects.filter(slug="cup").update(views=F("views") + 1)
    return HttpResponse(" ".join(paths))


def add(request, slug):
    Product.objects.create(slug=slug, category=Category.objects.get())
    return HttpResponse()


def rename(request, slug, new):
    product = Product.objects.get(slug=slug)
    product.slug = new
    product.save()
    return HttpResponse()


@transaction.atomic
def rename_category(request, new):
    category = Category.objects.get()
    category.slug = new
    category.save()
    return HttpResponse()


def withdraw(request, slug):
    Product.objects.filter(slug=slug).update(live=False)
    return HttpResponse()


def delete(request, slug):
    Product.objects.get(slug=slug).delete()
    return HttpResponse()


urlpatterns = [
    path("", home),
    path("add/<slug>/", add),
    path("rename/<slug>/<new>/", rename),
    path("rename-category/<new>/", rename_category),
    path("withdraw/<slug>/", withdraw),
    path("delete/<slug>/", delete),
    path("", include("sitemaps_app.urls")),
    *package.urlpatterns(),
]
