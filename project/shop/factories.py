"""Sample rows, for the `seed` command and the tests. Equal arguments give equal rows."""

from datetime import UTC, date, datetime, time, timedelta

from django.utils import timezone
from django.utils.text import slugify
from factory.declarations import LazyAttribute, LazyFunction, SelfAttribute, Sequence, SubFactory
from factory.django import DjangoModelFactory

from project.shop import samples
from project.shop.models import Article, Category, Film, Product

OPENING_DAY = datetime(2024, 1, 8, tzinfo=UTC)
MINUTES_A_YEAR = 365 * 24 * 60


def _opening_day_plus(days: int = 0, minutes: int = 0) -> datetime:
    """Dates differ from row to row, yet never reach the future, however many rows there are."""
    return OPENING_DAY + timedelta(days=days, minutes=minutes % MINUTES_A_YEAR)


def _story(language: str, day: date) -> tuple[str, str]:
    title, text = samples.STORY[language]
    wares = getattr(samples.ware_for(day.toordinal()), language)
    return title.format(wares=wares, day=day), text


class CategoryFactory(DjangoModelFactory[Category]):
    class Meta:
        model = Category
        django_get_or_create = ["slug"]

    class Params:
        ware = samples.WARES[0]

    slug = LazyAttribute(lambda row: row.ware.en.lower())
    name_en = SelfAttribute("ware.en")
    name_de = SelfAttribute("ware.de")
    name_fr = SelfAttribute("ware.fr")
    updated_at = LazyAttribute(lambda row: _opening_day_plus(days=samples.WARES.index(row.ware)))


class ProductFactory(DjangoModelFactory[Product]):
    class Meta:
        model = Product

    number = Sequence(lambda n: n + 1)
    category = SubFactory(
        CategoryFactory, ware=LazyAttribute(lambda row: samples.ware_for(row.factory_parent.number))
    )
    name = LazyAttribute(lambda row: samples.product_name(row.number))
    slug = LazyAttribute(lambda row: slugify(row.name))
    photo = LazyAttribute(lambda row: samples.product_photo(row.number))
    updated_at = LazyAttribute(lambda row: _opening_day_plus(minutes=row.number))


class ArticleFactory(DjangoModelFactory[Article]):
    """The story of a day, published at the midnight (UTC) that starts it."""

    class Meta:
        model = Article
        django_get_or_create = ["story", "language"]

    class Params:
        day = LazyFunction(lambda: timezone.now().date())

    story = LazyAttribute(lambda row: f"firing-{row.day}")
    language = "en"
    title = LazyAttribute(lambda row: _story(row.language, row.day)[0])
    text = LazyAttribute(lambda row: _story(row.language, row.day)[1])
    slug = LazyAttribute(lambda row: slugify(row.title))
    published_at = LazyAttribute(lambda row: datetime.combine(row.day, time.min, UTC))
    updated_at = SelfAttribute("published_at")


class FilmFactory(DjangoModelFactory[Film]):
    class Meta:
        model = Film
        django_get_or_create = ["slug"]

    class Params:
        glaze = samples.FILMED_GLAZES[0]

    title = LazyAttribute(lambda row: f"Glazing a {row.glaze} bowl")
    slug = LazyAttribute(lambda row: slugify(row.title))
    summary = LazyAttribute(lambda row: f"A bare bowl takes on its {row.glaze} glaze, foot first.")
    clip = LazyAttribute(lambda row: samples.clip_name(row.glaze))
    poster = LazyAttribute(lambda row: samples.photo_name("bowl", row.glaze))
    duration = timedelta(seconds=3)
    updated_at = LazyAttribute(
        lambda row: _opening_day_plus(days=samples.FILMED_GLAZES.index(row.glaze))
    )
