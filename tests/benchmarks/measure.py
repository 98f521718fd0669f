"""One job in a process of its own, so that its memory is its own. Prints JSON."""

import gzip
import json
import re
import sys
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from random import Random

import django

FILL = {
    "sqlite": """
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
        INSERT INTO {table} SELECT n, 'product-' || lower(hex(randomblob(6))) || '-' || n,
            hex(zeroblob(40)), datetime(1700000000 + n * 7919 % 60000000, 'unixepoch') || '.123456'
        FROM numbers""",
    "postgresql": """
        INSERT INTO {table} (id, slug, description, updated_at)
        SELECT {key}, 'product-' || left(md5(n::text), 12) || '-' || n,
            repeat('0', 80), to_timestamp(1700000000.123456 + n::bigint * 7919 % 60000000)
        FROM generate_series(1, {rows}) AS n""",
}
KEYS = {
    "Snowflake": "(1::bigint << 60) + ((n * 40000::bigint + n % 7919) << 22) + n % 4096",
    "UUID": "md5(n::text)::uuid",
    "Text": "md5(n::text)",
}
PICTURES = """
    INSERT INTO {table} (gallery_id, file)
    SELECT (n - 1) / 1000 + 1, 'pictures/' || n || '.jpg' FROM generate_series(1, {rows}) AS n"""


def wide_row(model, n):
    """About 3 kB of text that packs badly, and 1 kB of JSON."""
    rng = Random(n)
    if not hasattr(model, "body"):
        return model(pk=n, slug=f"category-{n}")
    return model(
        pk=n,
        slug=f"article-{rng.randbytes(6).hex()}-{n}",
        title=f"What Happened on Day {n}, and Why",
        category_id=n % 100 + 1,
        body=rng.randbytes(1500).hex(),
        details={f"key-{k}": [k, rng.randbytes(12).hex()] for k in range(24)},
        updated_at=datetime.fromtimestamp(1700000000.123456 + n * 7919 % 60000000, UTC),
    )


def seed(model_name, rows):
    from django.apps import apps
    from django.db import connection

    model = apps.get_model("site", model_name)
    table = model._meta.db_table
    if table in connection.introspection.table_names():
        return {}
    with connection.schema_editor() as editor:
        editor.create_model(model)
    with connection.cursor() as cursor:
        if hasattr(model, "description"):
            key = KEYS.get(re.sub("Small|Large", "", model_name), "n")
            cursor.execute(FILL[connection.vendor].format(table=table, rows=int(rows), key=key))
        elif model_name == "Picture":
            cursor.execute(PICTURES.format(table=table, rows=int(rows)))
        else:
            model.objects.bulk_create(map(partial(wide_row, model), range(1, int(rows) + 1)), 1000)
        cursor.execute(f"{'' if connection.vendor == 'sqlite' else 'VACUUM '}ANALYZE {table}")
    return {}


def dates_index(model_name):
    """The one that the manual advises for random keys."""
    from django.db import models

    return models.Index(fields=["id", "updated_at"], name=f"{model_name}_dates")


def add_index(model_name):
    from django.apps import apps
    from django.db import connection

    with connection.schema_editor() as editor:
        editor.add_index(apps.get_model("site", model_name), dates_index(model_name))
    return {}


def fetch_with_index(model_name, *arguments):
    """Declare the index that `add_index()` has made, as a site's model would."""
    from django.apps import apps

    apps.get_model("site", model_name)._meta.indexes = [dates_index(model_name)]
    return fetch(*arguments)


def megabytes(name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def fetch(path, runs, source=None):
    """Time several cold requests. Given a source, only that one is registered."""
    from django.core.cache import cache
    from django.core.files.storage import storages
    from django.db import connection
    from django.db.backends.signals import connection_created
    from django.test import Client

    from sitemaps_app.sources import registry

    for name in [name for name in registry.sources if source not in (None, name)]:
        del registry.sources[name]
    client = Client(headers={"host": "www.site.test", "accept-encoding": "gzip"})

    def get(url):
        response = client.get(url, secure=True)
        assert response.status_code == 200, (url, response)
        return response

    def plain(response):
        packed = response.get("Content-Encoding") == "gzip"
        return gzip.decompress(response.content) if packed else response.content

    def count(execute, *query):
        queries.append(None)
        return execute(*query)

    def watch(connection, **_):
        connection.execute_wrappers.append(count)

    queries = []
    connection_created.connect(watch)  # A build opens its own.
    get("/robots.txt")
    connection.ensure_connection()
    idle, times = megabytes("VmRSS"), []
    for _ in range(int(runs)):
        cache.clear()
        started = time.perf_counter()
        if path == "crawl":  # The index, and all that it lists.
            urls = re.findall(r"<loc>(.*?)</loc>", plain(get("/sitemap.xml")).decode())
            responses = [get(url) for url in urls]
        else:
            responses = [get(path)]
        times.append(time.perf_counter() - started)
        if len(times) == 1:
            memory = megabytes("VmHWM") - idle
    entries = sum(plain(response).count(b"<loc>") for response in responses)
    return {
        "times": times,
        "memory": memory,
        "entries": entries,
        "urls": re.findall(r"<sitemap><loc>(.*?)</loc>", plain(responses[0]).decode()),
        "url_calls": storages["s3"].calls / int(runs) if source == "illustrated" else None,
        "queries": len(queries) / int(runs),
    }


if __name__ == "__main__":
    django.setup()
    job = {each.__name__: each for each in (seed, add_index, fetch, fetch_with_index)}[sys.argv[1]]
    print(json.dumps(job(*sys.argv[2:])))
