"""`python -m tests.benchmarks.groups`: a cold index of 1,000,000 rows, with and without split_by.

It uses PostgreSQL if POSTGRES_URL is set, as `.ci/services` sets it, and otherwise SQLite.
"""

import os
import time
from statistics import median
from tempfile import TemporaryDirectory

import django
import environ
from django.conf import settings

ROWS, GROUPS, ROUNDS = 1_000_000, 200, 7
urlpatterns = []


def main():
    from django.core.cache import cache
    from django.db import connection, models
    from django.test import Client
    from django.urls import include, path

    from sitemaps_app import register

    class Category(models.Model):
        slug = models.SlugField()

        class Meta:
            app_label = "groups"

    class Product(models.Model):
        category = models.ForeignKey(Category, models.CASCADE)
        slug = models.SlugField(db_index=False)
        updated_at = models.DateTimeField()

        class Meta:
            app_label = "groups"

    with connection.schema_editor() as editor:
        editor.create_model(Category)
        editor.create_model(Product)
    Category.objects.bulk_create(Category(pk=n, slug=f"c{n}") for n in range(GROUPS))
    with connection.cursor() as cursor:
        cursor.execute(f"""
            WITH RECURSIVE numbers(n) AS
                (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {ROWS})
            INSERT INTO groups_product (id, category_id, slug, updated_at)
            SELECT n, n % {GROUPS}, 'product-' || n, '2026-01-08 12:00:00' FROM numbers""")
        cursor.execute("ANALYZE" if connection.vendor == "sqlite" else "VACUUM ANALYZE")

    urlpatterns.append(path("", include("sitemaps_app.urls")))
    splits = {"none": None, "key": "category", "slug": "category__slug"}
    for name, split_by in splits.items():
        options = {"location": lambda row: f"/{row.slug}/", "lastmod": "updated_at"}
        register(Product, name=name, split_by=split_by, only_on=name, **options)
    times = {name: [] for name in splits}
    for _ in range(ROUNDS):
        for name in splits:
            cache.clear()
            started = time.perf_counter()
            files = Client().get("/sitemap.xml", headers={"host": name}).text.count("<loc>")
            times[name].append(time.perf_counter() - started)
            assert files == (GROUPS if splits[name] else ROWS // 50_000)
    print(f"A cold index of {ROWS:,} rows on {connection.vendor}. Target: at most 3 times.")
    for name, seconds in times.items():
        ratio = median(seconds) / median(times["none"])
        print(f"split_by={splits[name]!r:18}{median(seconds):.3f} s  {ratio:.2f} times")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        url = os.environ.get("POSTGRES_URL", f"sqlite:///{folder}/db.sqlite3")
        settings.configure(
            INSTALLED_APPS=["sitemaps_app"],
            DATABASES={"default": environ.Env.db_url_config(url)},
            ROOT_URLCONF=__name__,
            ALLOWED_HOSTS=["*"],
            SECRET_KEY="benchmarks",
            DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        )
        django.setup()
        main()
