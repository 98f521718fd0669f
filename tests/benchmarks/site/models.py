from django.db import models
from django.urls import reverse


class Item(models.Model):
    id = models.BigAutoField(primary_key=True)
    slug = models.CharField(max_length=80)
    description = models.TextField()
    updated_at = models.DateTimeField()

    class Meta:
        abstract = True

    def get_absolute_url(self):
        return reverse("product", kwargs={"slug": self.slug})


class Product(Item):
    """1,000,000 rows."""


class HugeProduct(Item):
    """10,000,000 rows."""


class Translated(Item):
    """10,000 rows."""

    def get_absolute_url(self):
        return reverse("translated", kwargs={"slug": self.slug})
