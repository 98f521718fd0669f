"""Find the URLs that have changed, and send them to IndexNow."""

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import settings
from django.core.exceptions import EmptyResultSet
from django.db import router
from django.db.models import DateField, DateTimeField
from django.urls import get_script_prefix, get_urlconf
from django.utils import timezone

from ..build.entries import EntryReader
from ..build.groups import expand
from ..conf import Origin
from ..formats.values import moment_of, one_line, quoted, spell_date
from ..rows.orm import can_narrow
from ..rows.readers import ListReader, RowReader, open_rows
from ..sources.registry import Registration
from ..tenants import current_schema
from .calls import SubmitError, call, general_fix

_UNITS = {
    name: unit
    for unit, short in {
        "seconds": ("s", "sec", "secs"),
        "minutes": ("m", "min", "mins"),
        "hours": ("h", "hr", "hrs"),
        "days": ("d",),
        "weeks": ("w",),
    }.items()
    for name in (unit, unit.removesuffix("s"), *short)
}
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,12})?)\s*([a-z]+)[\s,]*")

_TIME = re.compile(r"\d{4}-\d\d-\d\d.*")  # A filter on now() is the same filter later.

logger = logging.getLogger("sitemaps_app")

ENDPOINT = "https://api.indexnow.org/indexnow"
MAX_URLS = 10_000

_FIXES = {
    400: "It could not read the request. Check that the endpoint is an IndexNow server.",
    403: "It could not verify the key. Check that {key_file} is public and holds the key alone.",
    422: "It takes only URLs in or below the directory of {key_file}, and only a key of 8 to 128 "
    "letters, digits and dashes.",
    429: "It has had too many requests from this site. Send again later, and less often.",
}


@dataclass
class Outcome:
    sent: int = 0
    is_key_pending: bool = False
    errors: list[str] = field(default_factory=list)


def send(urls: Iterable[str], index_url: str, key: str, endpoint: str | None = None) -> Outcome:
    """Send the URLs in batches for each host. A refusal stops only that host's batches."""
    endpoint = endpoint or ENDPOINT
    if not urlsplit(endpoint).path:
        endpoint += "/indexnow"
    # The key file lies beside the index.
    directory = urlsplit(index_url).path.rpartition("/")[0]
    by_host = defaultdict(list)
    for url in dict.fromkeys(urls):
        by_host[urlsplit(url).netloc].append(url)

    outcome = Outcome()
    for host, own in by_host.items():
        for start in range(0, len(own), MAX_URLS):
            batch = own[start : start + MAX_URLS]
            try:
                outcome.is_key_pending |= _post(endpoint, host, directory, key, batch) == 202
            except SubmitError as error:
                reason = str(error).replace(key, "<key>")
                outcome.errors.append(f"{host}: {len(own) - start:,} not sent. {reason}")
                break
            outcome.sent += len(batch)
    return outcome


def _post(endpoint: str, host: str, directory: str, key: str, urls: list[str]) -> int:
    key_file = f"{urlsplit(urls[0]).scheme}://{host}{directory}/{key}.txt"
    body = {"host": host, "key": key, "urlList": urls}
    if directory:
        body["keyLocation"] = key_file
    response = call(
        "POST", endpoint, {"Content-Type": "application/json; charset=utf-8"}, json=body
    )
    status = response.status
    if status in (200, 202):
        return status
    # Before it is shortened, which could leave a part of the key.
    said = response.data.decode(errors="replace").replace(key, "<key>").strip()[:200]
    fix = _FIXES[status].format(key_file=key_file) if status in _FIXES else general_fix(status)
    raise SubmitError(f"IndexNow answered {status}{f' ({one_line(said)})' if said else ''}. {fix}")


def changed_since(registration: Registration, origin: Origin, since: datetime) -> list[str] | None:
    """Return the source's URLs whose lastmod is that recent, or None if it has no dates."""
    if registration.read_mapping:
        found = [changed_since(each, origin, since) for each in expand(registration, origin)]
        return [*chain(*filter(None, found))] if any(each is not None for each in found) else None
    reader = EntryReader(registration, origin, extras=False)
    is_published = reader.attributes.is_declared("publication_date")
    has_one_date = not (reader.makes_entries or is_published or isinstance(reader.rows, ListReader))
    if has_one_date and not reader.attributes.is_declared("lastmod"):
        return None
    reader.verify(reader.rows.space)
    rows = _recent_rows(reader, since) if has_one_date else reader.rows
    # A day's changes may have come at any hour of it.
    first_day, first_second = spell_date(timezone.localdate(since)), spell_date(since)
    urls, has_dates = [], reader.attributes.is_declared("lastmod") or is_published
    for entry in reader.each_entry(rows.batches(rows.space)):
        if date := entry.lastmod or (entry.news and entry.news.publication_date):
            has_dates = True
            if date >= (first_second if "T" in date else first_day):
                urls.append(entry.location)
    if bad := [problem for problem in reader.problems if problem.loss == "row"]:
        logger.warning("Sitemap source %r, %s (%d in all)", registration.name, bad[0], len(bad))
    return urls if has_dates else None


def _recent_rows(reader: EntryReader, since: datetime) -> RowReader:
    """Filter out the older rows in the database, where lastmod is a column or an expression."""
    queryset, selection = reader.rows.queryset, reader.selection
    lastmod = reader.date_expression()
    if queryset is None or lastmod is None or not can_narrow(queryset):
        return reader.rows
    dated = queryset.alias(sitemaps_changed=deepcopy(lastmod))
    field = dated.query.annotations["sitemaps_changed"].output_field
    if not isinstance(field, DateField):
        return reader.rows
    start: Any = since if settings.USE_TZ else timezone.make_naive(since)
    if not isinstance(field, DateTimeField):
        start = timezone.localdate(since)
    return open_rows(dated.filter(sitemaps_changed__gte=start), selection)


def parse_since(text: str) -> datetime:
    """Parse `--since`: a duration such as "2h" or "1 day 12 hours", or an ISO date or time."""
    now = datetime.now(UTC)
    if re.search(r"\d\s*M\b", text):
        raise SubmitError(
            f"--since: {quoted(text)} could be minutes or months. Write min, or days."
        )
    clean = text.strip().lower().removesuffix("ago")
    with suppress(KeyError, OverflowError, ValueError):
        if clean and not _AMOUNT.sub("", clean):
            amounts = (timedelta(**{_UNITS[u]: float(n)}) for n, u in _AMOUNT.findall(clean))
            moment = now - sum(amounts, timedelta())
        else:
            moment = moment_of(spell_date(clean.upper()))
        if moment > now:
            raise SubmitError(f"--since: {quoted(text)} lies in the future.")
        if moment.year > 1:  # In year 1, a time zone could cause an overflow.
            return moment.replace(microsecond=0)  # lastmod has whole seconds.
    raise SubmitError(
        f"--since: {quoted(text)} is not a time. Give one like 30m, 2h, 7d, 2026-01-31 or "
        '"2026-01-31 14:00".'
    )


def query_fingerprint(reader: EntryReader) -> str:
    """Return a digest of what selects a source's rows and paths: database, query and URLconf.

    A row's old URLs are read inside the save, where no middleware may run, because a change of
    schema would send the row to another tenant. That request may be an editor's, or on another
    host. So the worker sends those URLs only if the public sitemap has the same fingerprint.
    """
    urlconf = get_urlconf() or settings.ROOT_URLCONF
    parts: list[object] = [
        getattr(urlconf, "__name__", urlconf),
        get_script_prefix(),
        current_schema(),
    ]
    if (queryset := reader.rows.queryset) is not None:
        parts.append(router.db_for_write(queryset.model))  # Any replica has the same rows.
        with suppress(EmptyResultSet):
            sql, values = queryset.query.chain().get_compiler(queryset.db).as_sql()
            # Sorted, as a set's order differs from one process to the next.
            parts += [sql, sorted(_TIME.sub("", str(value)) for value in values)]
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def tenant_folder(schema: str | None) -> str | None:
    """Return a tenant's path prefix, if django-tenants tells tenants apart by subfolder."""
    if not (schema and (prefix := getattr(settings, "TENANT_SUBFOLDER_PREFIX", "").strip("/ "))):
        return None
    domains = apps.get_model(settings.TENANT_DOMAIN_MODEL)._default_manager  # type: ignore[misc]
    domain = domains.filter(tenant__schema_name=schema).order_by("-is_primary").first()
    return f"/{prefix}/{domain.domain}" if domain else None


def open_source(registration: Registration, origin: Origin) -> EntryReader:
    """Open a source to read a few rows, where calling methods is cheaper than analysing them."""
    return EntryReader(registration, origin, extras=False, call_methods=True)


def urls_in_one_query(reader: EntryReader, keys: list[Any]) -> list[str] | None:
    """Return the URLs of these rows, or None if the source cannot be filtered by key."""
    batch = reader.rows.where(pk__in=keys)
    return None if batch is None else [entry.location for entry in reader.each_entry([batch])]


def urls_by_reading_all(reader: EntryReader, keys: Collection[Any]) -> list[str]:
    entries = reader.each_entry(reader.rows.batches(reader.rows.space))
    return [entry.location for entry in entries if entry.pk in keys]
