"""On PostgreSQL, one scan dates many sections of rows with UUID or text keys."""

from datetime import timedelta
from hashlib import md5
from uuid import UUID

import pytest
from django.db import connection
from django.db.models import F, Index, Max

from sitemaps_app import register
from sitemaps_app.building import plan
from tests.crawler import index, section
from tests.spies import queries
from tests.testapp.models import TextKey, UUIDKey
from tests.testapp.rows import NOON, add

pytestmark = pytest.mark.usefixtures("site")

# With a version, as MariaDB refuses some other values.
HASHES = [UUID(md5(bytes([number])).hexdigest(), version=4).hex for number in range(60)]
EACH_MODEL = pytest.mark.parametrize("model", [UUIDKey, TextKey])


def by_key(row):
    return f"/{row['pk']}/"


def add_rows(model):
    add(HASHES, model, changed=lambda key: NOON + timedelta(minutes=HASHES.index(key)))


@EACH_MODEL
@pytest.mark.parametrize("ranges_per_scan", [3, 64])
@pytest.mark.parametrize(
    "options",
    [
        lambda rows: {"lastmod": "changed"},
        lambda rows: {"lastmod": "changed", "items": rows.exclude(changed__minute__lt=20).all},
        lambda rows: {"lastmod": "changed", "items": rows.values("pk").all, "location": by_key},
        lambda rows: {"lastmod": Max("changed")},
        lambda rows: {"lastmod": "changed", "listed_from": NOON + timedelta(minutes=50)},
        lambda rows: {"lastmod": "changed", "listed_from": F("changed") + timedelta(days=1)},
    ],
    ids=["field", "filter", "values", "aggregate", "fixed start", "start"],
)
def test_each_section_has_its_newest_rows_date(model, options, ranges_per_scan, monkeypatch):
    monkeypatch.setattr(plan, "_RANGES_PER_SCAN", ranges_per_scan)
    add_rows(model)
    register(model, limit=7, **options(model.objects))
    files = index().items
    assert len(files) > 5
    for file in files:
        assert file.instant == max(item.instant for item in section(file.loc).items)


@EACH_MODEL
@pytest.mark.skipif(connection.vendor != "postgresql", reason="the others go by the key's index")
@pytest.mark.parametrize("indexes", [[], [Index(fields=["id", "changed"])]], ids=len)
def test_one_query_finds_all_the_dates_unless_an_index_is_quicker(model, indexes, monkeypatch):
    monkeypatch.setattr(model._meta, "indexes", indexes)
    add_rows(model)
    register(model, limit=7, lastmod="changed")
    with queries() as sql:
        assert (count := len(index().items)) > 5
    assert sum("MAX(" in each for each in sql) == (count if indexes else 1)
