"""Sitemap classes as sites have them. Django's view and this app are given the very same."""

from django.contrib.sitemaps import Sitemap

from .models import (
    Article,
    BranchingArticle,
    DatedArticle,
    FiledArticle,
    RelatedArticle,
    SlugifiedArticle,
    TranslatedArticle,
)


class Articles(Sitemap):
    def items(self):
        return Article.objects.all()

    def lastmod(self, article):
        return article.updated_at


class FiledArticles(Articles):
    def items(self):
        return FiledArticle.objects.all()


class TranslatedArticles(Articles):
    i18n = alternates = True

    def items(self):
        return TranslatedArticle.objects.all()


def listing(queryset):
    return type(f"{queryset.model.__name__}s", (Articles,), {"items": lambda self: queryset.all()})


CLASSES = {
    "class": Articles,
    "filed": FiledArticles,
    "class5": TranslatedArticles,
    "branch": listing(BranchingArticle.objects.all()),
    "strftime": listing(DatedArticle.objects.all()),
    "related": listing(RelatedArticle.objects.select_related("category")),
    "slugify": listing(SlugifiedArticle.objects.all()),
}
