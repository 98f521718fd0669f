from django.db.models import F

from sitemaps_app import Route, register

from .models import HugeProduct, Product, Translated

PRODUCT = Route("product", kwargs={"slug": F("slug")})
TRANSLATED = Route("translated", kwargs={"slug": F("slug")})


def slim(model):
    """The columns that the peers are given, too."""
    return lambda: model.objects.only("slug", "updated_at")


register(Product, name="route", location=PRODUCT, lastmod="updated_at")
register(Product, name="method", items=slim(Product), lastmod="updated_at")
register(HugeProduct, name="huge", location=PRODUCT, lastmod="updated_at")
register(Translated, name="route5", location=TRANSLATED, lastmod="updated_at", i18n=True)
register(Translated, name="method5", items=slim(Translated), lastmod="updated_at", i18n=True)
