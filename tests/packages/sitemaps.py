from sitemaps_app import Source, register

from .models import Category, listed_products

register(listed_products().model, name="products", items=listed_products, limit=2)


@register
class Categories(Source):
    def items(self):
        return [f"/{category.slug}/" for category in Category.objects.order_by("pk")]
