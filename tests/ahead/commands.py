"""Run the commands as typed, and make trouble for them."""

import re
from io import StringIO
from typing import NamedTuple

from django.core.management import CommandError, call_command

from sitemaps_app import register
from tests.crawler import ORIGIN
from tests.testapp.models import BigKey
from tests.testapp.rows import add, upto


class Result(NamedTuple):
    out: str
    warnings: str
    error: str | None

    @property
    def tally(self):
        """The last line's counts, less those that are zero."""
        pairs = re.findall(r"(\d+) ([a-z]{4,})", self.out.splitlines()[-1])
        return {word: int(count) for count, word in pairs if int(count)}


def run(*arguments):
    out, err, error = StringIO(), StringIO(), None
    try:
        call_command(*map(str, arguments), stdout=out, stderr=err)
    except CommandError as caught:
        error = str(caught)
    return Result(out.getvalue(), err.getvalue(), error)


def register_breakable(rows=25):
    """The source "keys". Put "items" in the returned set to fail it all, or keys to fail rows."""
    broken = set()

    def items():
        if "items" in broken:
            raise RuntimeError("no such table")
        return BigKey.objects.all()

    def location(row):
        if row.pk in broken:
            raise RuntimeError("no address")
        return f"/k/{row.pk}/"

    add(upto(rows), BigKey)
    register(BigKey, name="keys", limit=10, items=items, location=location)
    return broken


def register_overflowing():
    """The source "wide", whose sample misleads, given files of 20,000 bytes. Returns its URLs."""

    def location(row):
        return f"{ORIGIN}/w/{row.pk}/".ljust(1900 if 20 <= row.pk < 35 else 0, "x")

    rows = add(upto(1000), BigKey)
    register(BigKey, name="wide", limit=200, location=location)
    return [location(row) for row in rows]
