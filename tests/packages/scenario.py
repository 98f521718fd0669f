"""Edit a shop and crawl it after each edit. `test_packages` runs this in a process of its own."""

import logging
from logging.handlers import BufferingHandler

import django
from django.core.cache import caches
from django.core.management import call_command

django.setup()

from sitemaps_app.cache import version_keys  # noqa: E402
from sitemaps_app.signals import sitemap_built, sitemap_changed  # noqa: E402
from tests.crawler import ORIGIN, get, listed  # noqa: E402
from tests.packages.models import Category, listed_products, package  # noqa: E402

built, changed = [], []
sitemap_built.connect(lambda url, **_: built.append(url), weak=False)
sitemap_changed.connect(lambda name, **_: changed.append(name), weak=False)
log = BufferingHandler(capacity=1000)
logging.getLogger("sitemaps_app").addHandler(log)
version_keys.UNREAD_SECONDS = -3600  # Or the first files would expire early.


def post(path):
    response = get(path, method="POST")
    assert response.status_code == 200, (path, response)


def assert_listed(*slugs):
    """Compare a crawl with the rows, and see that the next one comes from the cache."""
    # iterator() is the one way to read that django-cacheops leaves alone.
    products = list(listed_products().iterator())
    assert sorted(product.slug for product in products) == sorted(slugs)
    paths = [product.get_absolute_url() for product in products]
    paths += [f"/{category.slug}/" for category in Category.objects.iterator()]
    expected = sorted(ORIGIN + path for path in paths)
    found = sorted(listed())
    assert found == expected, (found, expected)

    built.clear()
    changed.clear()
    if not package.loads_whole_rows:
        post("/")  # It counts a view.
    assert sorted(listed()) == expected
    assert built == changed == [], (built, changed)


call_command("check", fail_level="ERROR", verbosity=0)
call_command("migrate", run_syncdb=True, verbosity=0)
call_command("createcachetable")
Category.objects.create(slug="kitchen")
for slug in ("cup", "jug", "mug"):
    post(f"/add/{slug}/")
post("/")
assert_listed("cup", "jug", "mug")

post("/rename-category/home/")
assert_listed("cup", "jug", "mug")
post("/add/pan/")
assert_listed("cup", "jug", "mug", "pan")
post("/rename/jug/pot/")
assert_listed("cup", "pot", "mug", "pan")

# A query cache now has the answer to each query of the next builds.
caches["sitemaps"].clear()
assert_listed("cup", "pot", "mug", "pan")
post("/rename/pot/wok/")
assert_listed("cup", "wok", "mug", "pan")
post("/rename-category/house/")
assert_listed("cup", "wok", "mug", "pan")

post("/withdraw/mug/")
assert_listed("cup", "wok", "pan")
post("/delete/pan/")
assert_listed("cup", "wok")

assert not log.buffer, [log.format(record) for record in log.buffer]
