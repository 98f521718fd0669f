"""`python -m tests.benchmarks.crawl`: a whole cold crawl, against Django's index and sitemap views.

Both are given the same `Sitemap` classes. A crawl is the index and every file that it lists, with
an empty cache, and its cost is the CPU time of the whole process. Each site runs in a process of
its own, whose first crawl is not counted.

It uses SQLite, and also PostgreSQL if POSTGRES_URL is set, as `.ci/services` sets it.
"""

import gzip
import os
import re
import subprocess
import sys
import time
from argparse import ArgumentParser
from datetime import UTC, datetime, timedelta
from statistics import median
from tempfile import TemporaryDirectory

import django
import environ
from django.conf import settings

# For each site, as sources x rows: how many times as fast as Django's views it must be, and the
# aim. A "bare" site has no `lastmod` and calls no reverse(), which is Django's cheapest case.
TARGETS = {
    "1x50": (0.7, 1),
    "20x200": (1.5, 3),
    "5x2000": (3, 6),
    "1x20000": (4.5, 8),
    "20x200bare": (1, 1),
}
OURS, DJANGOS = "/sitemap.xml", "/django/sitemap.xml"
urlpatterns = []


def configure(database_url):
    settings.configure(
        INSTALLED_APPS=["django.contrib.sitemaps", "sitemaps_app"],
        DATABASES={"default": environ.Env.db_url_config(database_url)},
        TEMPLATES=[
            {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}
        ],
        ROOT_URLCONF=__name__,
        ALLOWED_HOSTS=["www.site.test"],
        SECRET_KEY="benchmarks",
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        TIME_ZONE="UTC",
    )
    django.setup()


def make_table(name, rows):
    """Return a new model, whose table has so many narrow rows."""
    from django.db import connection, models

    fields = {
        "slug": models.SlugField(db_index=False),
        "is_news": models.BooleanField(),
        "updated_at": models.DateTimeField(),
    }
    meta = type("Meta", (), {"app_label": "crawl", "ordering": ["pk"]})
    model = type(name, (models.Model,), {**fields, "Meta": meta, "__module__": __name__})
    with connection.schema_editor() as editor:
        editor.create_model(model)
    start = datetime(2025, 1, 8, 12, 0, 0, 123456, UTC)
    model.objects.bulk_create(
        model(slug=f"{name}-{n}", is_news=n % 10 == 0, updated_at=start + timedelta(minutes=n))
        for n in range(rows)
    )
    return model


def make_site(name, sources, rows):
    from django.contrib.sitemaps import Sitemap, views
    from django.http import HttpResponse
    from django.urls import include, path, reverse

    from sitemaps_app import register

    class Pages(Sitemap):
        def items(self):
            return self.model.objects.all()

        def location(self, page):
            if page.is_news:
                return reverse("news", args=[page.slug])
            return reverse("page", kwargs={"slug": page.slug})

        def lastmod(self, page):
            return page.updated_at

    class BarePages(Pages):
        lastmod = None

        def location(self, page):
            return f"/{'news' if page.is_news else 'pages'}/{page.slug}/"

    def page(request, slug):
        return HttpResponse(slug)

    base, sitemaps = BarePages if name.endswith("bare") else Pages, {}
    for number in range(sources):
        model = make_table(f"site{name}_{number}", rows)
        sitemaps[f"pages{number}"] = type(f"Pages{number}", (base,), {"model": model})
    register(sitemaps)
    urlpatterns[:] = [
        path("", include("sitemaps_app.urls")),
        path("django/sitemap.xml", views.index, {"sitemaps": sitemaps}),
        path(
            "django/sitemap-<section>.xml",
            views.sitemap,
            {"sitemaps": sitemaps},
            name="django.contrib.sitemaps.views.sitemap",
        ),
        path("news/<slug:slug>/", page, name="news"),
        path("pages/<slug:slug>/", page, name="page"),
    ]


def locations(response):
    assert response.status_code == 200, response
    is_packed = response.get("Content-Encoding") == "gzip"
    content = gzip.decompress(response.content) if is_packed else response.content
    return re.findall(r"<loc>(.*?)</loc>", content.decode())


def crawl(client, index):
    """Return the CPU seconds of a cold crawl, and the pages that it found."""
    from django.core.cache import cache

    cache.clear()
    started = time.process_time()
    urls = locations(client.get(index, secure=True))
    files = [client.get(url, secure=True) for url in urls]
    seconds = time.process_time() - started
    return seconds, [url for file in files for url in locations(file)]


def measure(site, rounds):
    from django.db import connection
    from django.test import Client

    sources, rows = map(int, site.removesuffix("bare").split("x"))
    make_site(site, sources, rows)
    client = Client(headers={"host": "www.site.test", "accept-encoding": "gzip"})
    times = {OURS: [], DJANGOS: []}
    for _ in range(1 + rounds):
        pages = {}
        for index in times:  # They take turns, so that a slow minute of the machine falls on both.
            seconds, pages[index] = crawl(client, index)
            times[index].append(seconds)
        assert pages[OURS] == pages[DJANGOS]
        assert len(pages[OURS]) == sources * rows
    ours, djangos = median(times[OURS][1:]), median(times[DJANGOS][1:])
    ratio, (target, aim) = djangos / ours, TARGETS[site]
    print(
        f"{connection.vendor:11}{site:11}{ours * 1000:8.1f} ms, "
        f"Django {djangos * 1000:7.1f} ms: {ratio:5.2f} times as fast. "
        f"Target {target}: {'met' if ratio >= target else 'MISSED'}. Aim: {aim}"
    )


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("site", nargs="?", choices=TARGETS, help="only this one: sources x rows")
    parser.add_argument("--database", choices=["sqlite", "postgresql"], help="only this one")
    parser.add_argument("--rounds", type=int, default=7, help="how many crawls to count")
    options = parser.parse_args()
    postgres_url = os.environ.get("POSTGRES_URL")
    if options.database == "postgresql" and not postgres_url:
        parser.error("PostgreSQL needs `SERVICES=postgres .ci/services` before the command.")

    if options.site and options.database:
        with TemporaryDirectory() as folder:
            is_sqlite = options.database == "sqlite"
            configure(f"sqlite:///{folder}/db.sqlite3" if is_sqlite else postgres_url)
            measure(options.site, options.rounds)
        return

    available = ["sqlite", "postgresql"] if postgres_url else ["sqlite"]
    for database in [options.database] if options.database else available:
        for site in [options.site] if options.site else TARGETS:
            arguments = [site, f"--database={database}", f"--rounds={options.rounds}"]
            subprocess.run([sys.executable, "-m", __spec__.name, *arguments], check=True)


if __name__ == "__main__":
    main()
