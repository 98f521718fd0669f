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


class Category(models.Model):
    """100 rows."""

    id = models.BigAutoField(primary_key=True)
    slug = models.CharField(max_length=80)


class Wide(models.Model):
    """Rows of about 4 kB, as a site's articles or products are."""

    id = models.BigAutoField(primary_key=True)
    slug = models.CharField(max_length=80)
    category = models.ForeignKey(Category, models.CASCADE, related_name="+")
    body = models.TextField()
    details = models.JSONField()
    updated_at = models.DateTimeField()

    class Meta:
        abstract = True
        ordering = ["pk"]


class Article(Wide):
    """50,000 rows."""

    def get_absolute_url(self):
        return reverse("product", kwargs={"slug": self.slug})


class FiledArticle(Article):
    class Meta:
        proxy = True

    def get_absolute_url(self):
        return reverse("filed", args=[self.category.slug, self.slug])


class TranslatedArticle(Wide):
    """10,000 rows."""

    def get_absolute_url(self):
        return reverse("translated", kwargs={"slug": self.slug})
