"""The worker's half of sending saved and deleted rows to IndexNow."""

import logging
from collections import defaultdict
from typing import Any

from .. import registry
from ..background import task
from ..conf import indexnow_key
from ..invalidation import clean_key
from ..listing.problems import one_line
from ..origins import Origin, listed_origins
from ..registry import Registration
from . import indexnow
from .calls import SubmitError
from .listed import urls_by_reading_all, urls_in_one_query

logger = logging.getLogger("sitemaps_app")


# Queued tasks outlive a deploy, so its path and its argument must stay as they are.
@task
def send_rows(rows: list[list[Any]]) -> int:
    """Each row is a source's name, a key, and the URLs that it had on each origin."""
    key = indexnow_key()
    if key is None:
        return 0
    keys = defaultdict(list)
    for name, row_key, _ in rows:
        if source := registry.sources.get(name):
            keys[source].append(row_key)

    sent, errors = 0, []
    for origin in dict.fromkeys(listed_origins()):
        urls = [url for *_, old_urls in rows for url in old_urls.get(origin.url, ())]
        for source, own in keys.items():
            try:
                urls += _urls_now(source, origin, own)
            except Exception as error:
                errors.append(f"The source {source.name!r} failed: {one_line(error)}")
        outcome = indexnow.send(urls, origin, key)
        sent += outcome.sent
        errors += outcome.errors
    if errors:
        logger.error("IndexNow: %s", " ".join(errors))
        raise SubmitError(" ".join(errors))
    return sent


def _urls_now(source: Registration, origin: Origin, keys: list[Any]) -> list[str]:
    assert source.model is not None
    clean = {
        tuple(f.to_python(part) for f, part in zip(source.model._meta.pk_fields, key, strict=True))
        if isinstance(key, list)
        else clean_key(source.model, key)
        for key in keys
    }
    urls = urls_in_one_query(source, origin, list(clean))
    return urls_by_reading_all(source, origin, clean) if urls is None else urls
