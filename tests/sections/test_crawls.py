"""A row that exists throughout a crawl is listed once, whatever happens meanwhile."""

import random
from collections import Counter
from uuid import UUID

import pytest
from django.core.cache import cache
from django.db import connection

from sitemaps_app import register
from tests.crawler import get, index, listed, read
from tests.testapp.models import BigKey, UUIDKey
from tests.testapp.rows import add, urls

LIMIT = 40
KEYS = {
    "dense": lambda rng: rng.randrange(1, 300),
    "sparse": lambda rng: rng.randrange(1, 2**63),
    "clustered": lambda rng: rng.choice([0, 10**4, 10**9, 2**60]) + rng.randrange(1, 120),
    "negative": lambda rng: rng.randrange(-2000, 300),
    "uuid": lambda rng: UUID(int=rng.getrandbits(128), version=4),
}


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.slow
def test_no_row_is_lost_or_doubled(kind, seed):
    if kind == "uuid" and connection.vendor == "mysql":
        pytest.skip("MariaDB's UUIDs are cut by position")
    rng, model = random.Random(f"{kind}{seed}"), UUIDKey if kind == "uuid" else BigKey
    present = {KEYS[kind](rng) for _ in range(rng.randrange(150, 400))}
    add(present, model)
    register(model, limit=LIMIT)

    for _ in range(3):
        lasting, found = set(present), Counter()
        spare = LIMIT // 10  # Any more inserts in one block would be an overflow.
        locs = index().locs
        for url in rng.sample(locs, len(locs)):
            for key in rng.sample(sorted(present), rng.randrange(3)):
                model(pk=key).delete()
                present.remove(key)
                lasting.discard(key)
            if spare and (key := KEYS[kind](rng)) not in present and rng.random() < 0.5:
                model.objects.create(pk=key)
                present.add(key)
                spare -= 1
            if rng.random() < 0.3:
                cache.clear()
            if rng.random() < 0.3:
                index()  # Another crawler, who may be given other names.
            response = get(url)
            if response.status_code != 404:  # Its last row may have gone.
                file = read(response)
                assert file.kind == "urlset"
                assert len(file.locs) <= LIMIT
                found.update(file.locs)
        assert set(urls(lasting)) <= set(found)
        assert max(found.values()) == 1
        assert listed() == urls(sorted(present))
