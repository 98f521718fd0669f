from operator import methodcaller

from django.db.models import F

from sitemaps_app import Route, register

from .classes import CLASSES
from .models import (
    KEYED,
    Article,
    FiledArticle,
    Gallery,
    HugeProduct,
    Illustrated,
    Product,
    Translated,
)

PRODUCT = Route("product", kwargs={"slug": F("slug")})
TRANSLATED = Route("translated", kwargs={"slug": F("slug")})
CALLED = methodcaller("get_absolute_url")  # As for a method that is not plain.


def slim(model):
    """The columns that the peers are given, too."""
    return lambda: model.objects.only("slug", "updated_at")


register(Product, name="route", location=PRODUCT, lastmod="updated_at")
register(Product, name="method", items=slim(Product), location=CALLED, lastmod="updated_at")
register(HugeProduct, name="huge", location=PRODUCT, lastmod="updated_at")
register(Translated, name="route5", location=TRANSLATED, lastmod="updated_at", i18n=True)
register(
    Translated,
    name="method5",
    items=slim(Translated),
    location=CALLED,
    lastmod="updated_at",
    i18n=True,
)
register(Article, name="plain", lastmod="updated_at")
register(FiledArticle, name="called", location=CALLED, lastmod="updated_at")
register(Illustrated, images="description", i18n=True)
register(CLASSES)
for model in KEYED:
    register(model, lastmod="updated_at")
register(Gallery, images="pictures__file")
register(
    Gallery,
    name="prefetched",
    items=lambda: Gallery.objects.prefetch_related("pictures"),
    images=lambda gallery: [picture.file for picture in gallery.pictures.all()],
)
