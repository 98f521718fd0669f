import os

from django.db import models

from tests.packages.packages import PACKAGES

package = PACKAGES[os.environ["PACKAGE"]]


class Category(models.Model):
    slug = models.SlugField()


class BaseProduct(models.Model):
    category = models.ForeignKey(Category, models.CASCADE, related_name="+")
    slug = models.SlugField()
    live = models.BooleanField(default=True)
    views = models.IntegerField(default=0)

    class Meta:
        abstract = True

    def get_absolute_url(self):
        return f"/{self.category.slug}/{self.slug}/"


Product = package.product_model(BaseProduct)


def listed_products():
    return package.items(Product)
