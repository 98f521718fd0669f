"""Our views give the entries that Django's give."""

from datetime import timedelta
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import pytest
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.core import checks
from django.core.paginator import EmptyPage
from django.db.models import Count, F, Window
from django.db.models.functions import RowNumber
from django.utils.translation import get_language

from sitemaps_app import register
from tests.contrib.classes import (
    EagerSitemap,
    OrphansSitemap,
    PageSitemap,
    ReviewsSitemap,
    StaticSitemap,
    TranslatedSitemap,
    variant,
)
from tests.contrib.reference import djangos, ours
from tests.testapp.models import Page, TextKey
from tests.testapp.rows import NOON, add

ROWS = Page.objects.order_by("pk")


class Configured(PageSitemap):
    def __init__(self, prefix):
        self.prefix = prefix

    def location(self, item):
        return f"/{self.prefix}/{item.pk}/"


class QueriesWhenMade(PageSitemap):
    def __init__(self):
        self.last = Page.objects.latest("pk").pk

    def location(self, item):
        return f"/{item.pk}-of-{self.last}/"


class GenericInNameOnly(GenericSitemap):
    date_field = "updated_at"
    protocol = None

    def __init__(self):
        pass

    def items(self):
        return ROWS.all()


class Handmade(Sitemap):
    def _urls(self, page, protocol, domain):
        self.paginator.page(page)  # Ends Django's pages after the first.
        root = f"{protocol}://{domain}"
        links = [{"lang_code": code, "location": f"{root}/{code}/"} for code in ("en", "de")]
        return [
            {"location": f"{root}/en/", "alternates": links, "priority": 0.3},
            SimpleNamespace(location=lambda: f"{root}/de/", alternates=links, lastmod=NOON),
        ]


class NoSubclass:
    def get_urls(self, page, site, protocol):
        if int(page) > 1:
            raise EmptyPage
        return [{"location": f"{protocol}://{site.domain}/a/", "lastmod": False}]


class LearnsItsSite(PageSitemap):
    limit = 2

    def items(self):
        return super().items().exclude(slug=self.asked_for.domain)

    def get_urls(self, site=None, **options):
        self.asked_for = site
        return super().get_urls(site=site, **options)


class GoodForOnePage(PageSitemap):
    def limit(self):
        return 2

    def get_urls(self, **options):
        self.limit = self.limit()
        return super().get_urls(**options)


class YieldsItems(NoSubclass, Sitemap):
    def items(self):
        yield from ROWS.all()


class SearchResults:
    """Gives its first hits in a loop, and the rest only in slices."""

    def count(self):
        return 5

    def __iter__(self):
        return iter(range(2))

    def __getitem__(self, where):
        return range(5)[where]


def marked_rows():
    rows = ROWS.all()
    for number, row in enumerate(rows):
        row.place = f"/place/{number}/"
    return rows


def listing(items, location=lambda item: item.get_absolute_url()):
    return variant(Sitemap, items=lambda self: items(), location=lambda self, item: location(item))


def generic(queryset=ROWS, date_field="updated_at", base=GenericSitemap, **options):
    return base({"queryset": queryset, "date_field": date_field}, **options)


def some_languages(self, item):
    return [["en", "de"], ["de", "ja"], ["ja"], []][item.pk % 4]


SPREAD = {
    "static list": StaticSitemap,
    "queryset": PageSitemap,
    "instance": Configured("shop"),
    "factory": partial(Configured, "made"),
    "list of rows": EagerSitemap,
    "query in __init__": QueriesWhenMade,
    "methods": variant(
        PageSitemap,
        priority=lambda self, item: [0, Decimal("0.25"), "1.0", None][item.pk % 4],
        changefreq=lambda self, item: "weekly" if item.pk % 2 else None,
    ),
    "properties": variant(
        PageSitemap,
        priority=property(lambda self: 0.7),
        lastmod=property(lambda self: NOON),
        limit=property(lambda self: 2),
    ),
    "limit from a query": variant(PageSitemap, limit=property(lambda self: ROWS.count() // 2)),
    "limit as text": variant(PageSitemap, limit="2"),
    "limit": variant(PageSitemap, limit=2),
    "constant location": variant(Sitemap, items=lambda self: [1], location="/only/"),
    "empty location": listing(lambda: [1], lambda item: ""),
    "query string": listing(lambda: [1, 2], lambda item: f"/s/?a={item}&b=2"),
    "tuples": listing(lambda: [("a", 1), ("b", 2)], lambda item: "/{}/{}/".format(*item)),
    "values": listing(lambda: ROWS.values("slug"), lambda item: f"/s/{item['slug']}/"),
    "flat values": listing(lambda: ROWS.values_list("slug", flat=True), "/s/{}/".format),
    "dates": listing(lambda: Page.objects.dates("day", "month"), "/{:%Y/%m}/".format),
    "slice": listing(lambda: ROWS.reverse()[:3]),
    "annotation": listing(lambda: ROWS.annotate(n=Count("tags")), "/{0.pk}/{0.n}/".format),
    "raw": listing(lambda: Page.objects.raw("SELECT * FROM testapp_page")),
    "text keys": listing(lambda: TextKey.objects.order_by("pk")),
    "distinct values": listing(
        lambda: Page.objects.order_by("live").values("live").distinct(), "/{0[live]}/".format
    ),
    "union": listing(
        lambda: Page.objects.filter(pk=1).union(Page.objects.filter(pk=7)).order_by("pk")
    ),
    "window": listing(
        lambda: ROWS.annotate(n=Window(RowNumber(), order_by="pk")), "/{0.n}/".format
    ),
    "rows marked in items()": listing(marked_rows, lambda item: item.place),
    "search results": variant(listing(SearchResults, "/hit/{}/".format), limit=2),
    "stray slash": listing(lambda: ["/about/", "/a.html"], "/{}".format),
    "domain with a slash": variant(
        listing(lambda: ["about/"], str), get_domain=lambda self, site=None: "m.site.test/"
    ),
    "domain with a folder": variant(PageSitemap, get_domain=lambda s, site=None: "site.test/shop"),
    "no subclass": NoSubclass,
    "no subclass, instance": NoSubclass(),
    "items() needs get_urls()": LearnsItsSite,
    "get_urls() works once": GoodForOnePage,
    "items() yields": YieldsItems,
    "languages of a site's own": variant(
        TranslatedSitemap,
        languages=["en", "kz", "pt_BR", "zh-hans", "sr@latin", "easy-german"],
        location=lambda self, item: f"/{get_language()}/{item.pk}/",
    ),
    "protocol": variant(PageSitemap, protocol="http"),
    "get_protocol": variant(PageSitemap, get_protocol=lambda self, protocol=None: "http"),
    "get_domain": variant(PageSitemap, get_domain=lambda self, site=None: f"m.{site.domain}"),
    "host in location": variant(
        PageSitemap,
        get_domain=lambda self, site=None: "",
        location=lambda self, item: f"{item.slug}.site.test/",
    ),
    "generic": generic(priority=0.6, changefreq="never", protocol="http"),
    "generic, undated": generic(date_field=None),
    "generic, by day": generic(date_field="day"),
    "generic, by annotation": generic(ROWS.annotate(seen=F("updated_at")), "seen"),
    "generic, sliced": generic(ROWS[:3]),
    "generic, own lastmod": generic(base=variant(GenericSitemap, lastmod=lambda self, i: i.day)),
    "generic, own items": generic(base=variant(GenericSitemap, items=lambda self: list(ROWS[:3]))),
    "generic, no queryset": GenericInNameOnly,
    "i18n": TranslatedSitemap,
    "i18n, static": variant(StaticSitemap, i18n=True, alternates=True, items=lambda s: ["about"]),
    "languages": variant(TranslatedSitemap, languages=["de", "ja"], alternates=True),
    "languages from a query": variant(
        TranslatedSitemap, languages=property(lambda self: [ROWS.first().language, "de"])
    ),
    "alternates": variant(TranslatedSitemap, alternates=True),
    "alternates without i18n": variant(PageSitemap, alternates=True, x_default=True),
    "x_default": variant(TranslatedSitemap, alternates=True, x_default=True),
    "x_default without alternates": variant(TranslatedSitemap, x_default=True),
    "languages per item": variant(
        TranslatedSitemap, alternates=True, x_default=True, get_languages_for_item=some_languages
    ),
    "language with a country": variant(
        TranslatedSitemap,
        alternates=True,
        languages=["en", "pt-br"],
        location=lambda self, item: f"/{get_language()}/{item.pk}/",
    ),
    "i18n, limit": variant(TranslatedSitemap, alternates=True, limit=4),
    "i18n, limit below the languages": variant(TranslatedSitemap, alternates=True, limit=2),
    "get_urls": variant(ReviewsSitemap, limit=2),
    "get_urls, i18n": variant(ReviewsSitemap, i18n=True, location=TranslatedSitemap.location),
    "_urls": Handmade,
    "paginator": OrphansSitemap,
    "_items": variant(PageSitemap, _items=lambda self: ROWS.all()),
    "_location": variant(PageSitemap, _location=lambda self, item: f"/own/{item.pk}/"),
    "_get": variant(
        PageSitemap, _get=lambda self, name, item: f"/{item.pk}/" if name == "location" else None
    ),
}


@pytest.mark.parametrize("kind", SPREAD)
def test_the_entries_are_djangos(kind):
    add(
        [1, 2, 3, 4, 7, 60_000],
        live=lambda key: key != 2,
        slug=lambda key: f"s{key}",
        updated_at=lambda key: None if key == 3 else NOON + timedelta(days=key % 100),
        day=lambda key: NOON.date() + timedelta(days=20 * (key % 100)),
    )
    add(["b", "a"], TextKey)
    register({"old": SPREAD[kind]})
    expected = djangos(SPREAD[kind])
    assert expected
    assert ours() == expected
    assert [each for each in checks.run_checks(tags=["sitemaps_app"]) if each.is_serious()] == []
