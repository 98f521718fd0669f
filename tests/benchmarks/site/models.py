from django.core.files.storage import storages
from django.db import models
from django.urls import reverse
from django.utils.functional import SimpleLazyObject
from django.utils.text import slugify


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
    title = models.CharField(max_length=80)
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


class BranchingArticle(Article):
    class Meta:
        proxy = True

    def get_absolute_url(self):
        if self.category_id == 1:
            return reverse("filed", args=["news", self.slug])
        return reverse("product", kwargs={"slug": self.slug})


class DatedArticle(Article):
    class Meta:
        proxy = True

    def get_absolute_url(self):
        return reverse("filed", args=[self.updated_at.strftime("%Y-%m-%d"), self.slug])


class RelatedArticle(Article):
    class Meta:
        proxy = True

    def get_absolute_url(self):
        return reverse("filed", args=[self.category.slug.lower(), self.slug])


class SlugifiedArticle(Article):
    class Meta:
        proxy = True

    def get_absolute_url(self):
        return reverse("filed", args=[self.pk, slugify(self.title)])


class Illustrated(Item):
    """2,000 rows."""

    # The same column, as a file in a storage whose URLs take work.
    description = models.FileField(storage=SimpleLazyObject(lambda: storages["s3"]))

    def get_absolute_url(self):
        return reverse("translated", kwargs={"slug": self.slug})


class TranslatedArticle(Wide):
    """10,000 rows."""

    def get_absolute_url(self):
        return reverse("translated", kwargs={"slug": self.slug})


def keyed_by(kind, field):
    """A table of 200,000 rows, and one of 2,000,000."""
    for size in ("Small", "Large"):
        body = {"id": field.clone(), "__module__": __name__}
        yield type(f"{kind}{size}", (Item,), body)


KEYED = [
    *keyed_by("Dense", models.BigIntegerField(primary_key=True)),
    *keyed_by("Snowflake", models.BigIntegerField(primary_key=True)),
    *keyed_by("UUID", models.UUIDField(primary_key=True)),
    *keyed_by("Text", models.CharField(primary_key=True, max_length=40)),
]


class Gallery(Item):
    """2,500 rows."""


class Picture(models.Model):
    """1,000 for each gallery."""

    id = models.BigAutoField(primary_key=True)
    gallery = models.ForeignKey(Gallery, models.CASCADE, related_name="pictures")
    file = models.FileField()
