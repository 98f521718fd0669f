"""Short ways to make rows and to say which URLs they should have."""

from contextlib import contextmanager
from datetime import UTC, datetime

from django.db import connections

from tests.crawler import ORIGIN
from tests.testapp.models import Page

NOON = datetime(2024, 1, 8, 12, tzinfo=UTC)


def add(keys, model=Page, using="default", **fields):
    """Add a row for each key. A callable field is given the key."""
    rows = [
        model(pk=key, **{name: v(key) if callable(v) else v for name, v in fields.items()})
        for key in keys
    ]
    if model._meta.parents and not model._meta.proxy:
        for row in rows:  # bulk_create() refuses inherited tables.
            row.save(using=using)
        return rows
    return model.objects.using(using).bulk_create(rows, batch_size=5000)


def upto(last):
    return range(1, last + 1)


def urls(keys, origin=ORIGIN):
    return [f"{origin}/p/{key}/" for key in keys]


@contextmanager
def unseen(using="default"):
    """Write as a trigger or another program does: past the app's execute wrapper."""
    connection = connections[using]
    wrappers, connection.execute_wrappers = connection.execute_wrappers, []
    try:
        yield
    finally:
        connection.execute_wrappers = wrappers
