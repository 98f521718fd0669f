from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone, translation


class Dated(models.Model):
    """Like `auto_now`, except that a new row keeps the date it is given."""

    updated_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            self.updated_at = timezone.now()
        super().save(*args, **kwargs)


class Category(Dated):
    """One row, served in every language."""

    slug = models.SlugField(unique=True)
    name_en = models.CharField("English name", max_length=50)
    name_de = models.CharField("German name", max_length=50)
    name_fr = models.CharField("French name", max_length=50)

    class Meta:
        ordering = ["slug"]
        verbose_name_plural = "categories"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("category", args=[self.slug])

    @property
    def name(self) -> str:
        names = {"de": self.name_de, "fr": self.name_fr}
        return names.get(translation.get_language() or "en", self.name_en)


class Product(Dated):
    """The large table. Its pages exist in English only."""

    number = models.PositiveIntegerField(unique=True)
    category = models.ForeignKey(Category, models.PROTECT, related_name="products")
    name = models.CharField(max_length=100)
    slug = models.SlugField(max_length=100, unique=True)
    photo = models.FileField(upload_to="photos", blank=True)
    live = models.BooleanField(default=True)
    views = models.PositiveIntegerField(default=0, editable=False)  # No sitemap reads it.

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("product", args=[self.slug])


class ArticleQuerySet(models.QuerySet["Article"]):
    def published(self) -> "ArticleQuerySet":
        return self.filter(published_at__lte=timezone.now())


class Article(Dated):
    """One row for each language that a story is told in."""

    story = models.SlugField(help_text="Articles with the same story are translations.")
    language = models.CharField(max_length=2, choices=settings.LANGUAGES)
    title = models.CharField(max_length=100)
    slug = models.SlugField(max_length=100, unique=True)
    text = models.TextField()
    published_at = models.DateTimeField(default=timezone.now, db_index=True)

    objects = ArticleQuerySet.as_manager()

    class Meta:
        ordering = ["-published_at"]
        constraints = [
            models.UniqueConstraint(fields=["story", "language"], name="one_article_a_language"),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        with translation.override(self.language):
            return reverse("article", args=[self.slug])


class Film(Dated):
    title = models.CharField(max_length=100)
    slug = models.SlugField(max_length=100, unique=True)
    summary = models.TextField()
    clip = models.FileField(upload_to="clips")
    poster = models.FileField(upload_to="photos")
    duration = models.DurationField()

    class Meta:
        ordering = ["title"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("film", args=[self.slug])
