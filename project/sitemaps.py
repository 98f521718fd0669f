"""Every sitemap of the example site."""

from django.db.models import F, QuerySet
from django.utils import translation
from django.utils.translation import gettext

from project.shop.models import Article, Category, Film, Product
from project.shop.views import LEGAL_PAGES
from sitemaps_app import ModelSource, NewsSource, Route, Source, Video, register

register(
    Category,
    name="categories",
    title=lambda category: category.name,
    lastmod="updated_at",
    i18n=True,
    x_default=True,
    split_by="language",
)


@register
class Pages(Source):
    i18n = x_default = True

    def items(self) -> list[str]:
        return ["home", "magazine"]

    def title(self, name: str) -> str:
        return gettext("Pottery for every day") if name == "home" else gettext("Magazine")


@register
class Legal(Source):
    alternate_urls = LEGAL_PAGES

    def items(self) -> list[str]:
        return list(LEGAL_PAGES.values())

    def title(self, path: str) -> str:
        with translation.override(next(code for code, url in LEGAL_PAGES.items() if url == path)):
            return gettext("Legal notice")


@register(Product, name="products")
class Products(ModelSource[Product]):
    location = Route("product", kwargs={"slug": F("slug")})
    title = "name"
    lastmod = "updated_at"
    images = "photo"

    def items(self) -> QuerySet[Product]:
        return Product.objects.filter(live=True)


@register(Article, name="articles")
class Articles(ModelSource[Article]):
    title = "title"
    lastmod = "updated_at"
    language = F("language")
    translation_key = "story"
    x_default = True
    feed_title = "Magazine"
    advertise_feed = True
    listed_from = "published_at"


@register(Article, name="news")
class News(NewsSource[Article]):
    publication_name = "Kiln Magazine"
    publication_date = "published_at"
    title = "title"
    language = F("language")


@register(Film, name="films")
class Films(ModelSource[Film]):
    title = "title"
    lastmod = "updated_at"

    def videos(self, film: Film) -> Video:
        return Video(
            title=film.title,
            description=film.summary,
            thumbnail_loc=film.poster.url,
            content_loc=film.clip.url,
            duration=film.duration,
        )
