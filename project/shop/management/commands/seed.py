from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction
from django.utils import timezone

from project.shop import samples
from project.shop.factories import ArticleFactory, CategoryFactory, FilmFactory, ProductFactory
from project.shop.models import Article, Category, Film, Product

BATCH_SIZE = 5000
DAYS_OF_STORIES = 14


class Command(BaseCommand):
    help = "Fill an empty database with sample rows, today's news among them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--products",
            type=int,
            default=120_000,
            metavar="N",
            help="how many products to add (default: %(default)s)",
        )

    def handle(self, *args: Any, products: int, **options: Any) -> None:
        if products < 0:
            raise CommandError(f"--products must be 0 or more, not {products}.")
        samples.store_media()
        is_empty = not any(model.objects.exists() for model in (Article, Category, Film, Product))
        if is_empty:
            with transaction.atomic():
                self.add_products(products)
                self.add_stories()
                for glaze in samples.FILMED_GLAZES:
                    FilmFactory.create(glaze=glaze)
        if options["verbosity"]:
            if not is_empty:
                self.stdout.write(
                    "The database has rows, so none were added. For new samples and today's "
                    "news, empty it with `manage.py flush`."
                )
            self.stdout.write(
                f"The site has {Product.objects.count():,} products, "
                f"{Category.objects.count()} categories, {Article.objects.count()} articles "
                f"and {Film.objects.count()} films."
            )

    def add_products(self, count: int) -> None:
        categories = {ware: CategoryFactory.create(ware=ware) for ware in samples.WARES}
        numbers = range(1, count + 1)
        for start in range(0, count, BATCH_SIZE):
            Product.objects.bulk_create(
                ProductFactory.build(number=number, category=categories[samples.ware_for(number)])
                for number in numbers[start : start + BATCH_SIZE]
            )

    def add_stories(self) -> None:
        today = timezone.now().date()
        for age in reversed(range(DAYS_OF_STORIES)):
            day = today - timedelta(days=age)
            # Sunday's story stays untranslated into French, as on a real site some would.
            for language in ["en", "de"] if day.isoweekday() == 7 else ["en", "de", "fr"]:
                ArticleFactory.create(day=day, language=language)
