"""`python -m tests.benchmarks.wagtail_pages`: `PageSource` against Wagtail's own view."""

import gzip
import os
import re
import time
from datetime import UTC, datetime
from statistics import median
from tempfile import TemporaryDirectory

import django
from django.apps import apps
from django.conf import settings

PAGES, ROUNDS, TARGET = (10_000, 20_000), 3, 10
# The types that pages take in turn. The last two below make their own URLs.
MIXES = {
    "Plain types": ["BlogPage", "EventPage"],
    "One page in 20 with its own URLs": ["BlogPage", "EventPage"] * 19
    + ["GalleryPage", "NumberedPage"],
}


def plant(names, count):
    from django.contrib.contenttypes.models import ContentType
    from django.core.management import call_command
    from django.db import connection, transaction
    from wagtail.models import Locale, Page, Site

    call_command("flush", interactive=False)
    locale = Locale.objects.create(language_code="en")
    home = Page.add_root(title="Root", slug="root").add_child(title="Home", slug="home")
    Site.objects.create(hostname="www.site.test", port=443, root_page=home, is_default_site=True)
    models = [apps.get_model("wagtail_site", names[n % len(names)]) for n in range(count)]
    pages = Page.objects.bulk_create(
        Page(
            title=f"Page {n}",
            slug=f"page-{n}",
            url_path=f"{home.url_path}page-{n}/",
            path=f"{home.path}{n:04X}",
            depth=3,
            locale=locale,
            content_type=ContentType.objects.get_for_model(model),
            last_published_at=datetime.fromtimestamp(1700000000 + n * 3000, UTC),
        )
        for n, model in enumerate(models)
    )
    with transaction.atomic():
        for page, model in zip(pages, models, strict=True):
            model(page_ptr_id=page.pk, locale=locale).save_base(raw=True, force_insert=True)
    connection.cursor().execute("ANALYZE")


def main():
    from django.core.cache import cache
    from django.core.management import call_command
    from django.test import Client, RequestFactory
    from wagtail.contrib.sitemaps.views import sitemap

    from sitemaps_app import register
    from sitemaps_app.contrib.wagtail import PageSource
    from tests.spies import queries

    headers = {"host": "www.site.test", "accept-encoding": "gzip"}
    client = Client(headers=headers)

    def locs(xml):
        return re.findall(r"<loc>(.*?)</loc>", xml.decode())

    def ours():
        index = gzip.decompress(client.get("/sitemap.xml", secure=True).content)
        return [gzip.decompress(client.get(url, secure=True).content) for url in locs(index)]

    def wagtails():
        request = RequestFactory(headers=headers).get("/sitemap.xml", secure=True)
        return [sitemap(request).render().content]

    def cold(crawl):
        cache.clear()
        started = time.perf_counter()
        files = crawl()
        return time.perf_counter() - started, sorted(locs(b"".join(files)))

    call_command("migrate", run_syncdb=True, verbosity=0)
    register(PageSource)
    print(f"A cold crawl on SQLite. Target: {TARGET} times as fast as Wagtail's view.")
    for mix, names in MIXES.items():
        for count in PAGES:
            plant(names, count)
            rounds = [(cold(ours), cold(wagtails)) for _ in range(ROUNDS)]
            assert all(own[1] == other[1] and len(own[1]) > count for own, other in rounds)
            own, other = (median(each[0] for each in side) for side in zip(*rounds, strict=True))
            with queries() as sql:
                cold(ours)
            print(
                f"{mix}, {count:,} pages: {own:.3f} s in {len(sql)} queries, not {other:.2f} s. "
                f"{other / own:.1f} times: {'met' if other / own >= TARGET else 'missed'}"
            )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.cms.wagtail_site.settings"
        os.environ["DATABASE_URL"] = f"sqlite:///{folder}/db.sqlite3"
        settings.INSTALLED_APPS.append("django.contrib.sitemaps")
        settings.WAGTAIL_I18N_ENABLED = False
        django.setup()
        settings.MIGRATION_MODULES = dict.fromkeys(apps.app_configs)  # The test site has none.
        main()
