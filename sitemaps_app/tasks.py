"""The background task that builds a sitemap file into the cache."""

from __future__ import annotations

import re
from functools import partial
from urllib.parse import unquote, urlsplit

from .anonymous import as_origin
from .background import task
from .building.files import Address, parse_address, possible_parents
from .cache.groups import find_group
from .cache.store import Unavailable
from .cache.warm import Run
from .conf import INDEX, SiteRoot, parse_origin, root_at
from .formats.values import quoted
from .sources import registry
from .sources.discovery import retry_missing_sources

__all__ = ["build_file"]


@task
def build_file(url: str, *, force: bool = False) -> list[str]:
    """Build the XML file with this URL into the cache, unless it is fresh and not forced.

    For the index, return the URLs of all the other files. For any other file, return [].
    """
    retry_missing_sources()
    root, name = _parse(url)

    def work(root: SiteRoot, *, force: bool) -> tuple[list[str], bool]:
        address = None
        if name:
            address = parse_address(name) or find_group(Run(root).store, name)
            if not address:
                return [], False  # Its group has gone since the task was queued.
        registrations = [address.registration.root] if address else registry.sources_on(root.origin)
        run = Run(root, forced=registrations if force else (), budget=0)  # Each file has a task.
        return _build(run, address), bool(run.store.unconfirmed)

    urls, is_unconfirmed = as_origin(root, partial(work, force=force))
    if is_unconfirmed:  # That file expires within seconds. Build it again, in a new transaction.
        urls, _ = as_origin(root, partial(work, force=True))
    return urls


def _build(run: Run, address: Address | None) -> list[str]:
    if address is None:
        if run.build_index() is None:
            raise Unavailable(" ".join(run.store.failures.values()))
        sources = run.index.registrations
        return [each.url(run.root) for source in sources for each in run.addresses(source)]
    if run.build(address):
        run.build_source(address.registration.root, around=address.key_range)
        run.build_index()
    if failures := run.failures(address.registration):
        raise Unavailable(" ".join(failures))
    return []


def _parse(url: str) -> tuple[SiteRoot, str | None]:
    """Return the site's root and the name in the URL, which is None for the index."""
    parts = urlsplit(url.strip())
    if not (parts.scheme and parts.netloc):
        raise ValueError(f"{quoted(url)} is not a full URL, like https://example.org/sitemap.xml.")
    folder, _, name = parts.path.rstrip("/").rpartition("/")
    root = root_at(parse_origin(f"{parts.scheme}://{parts.netloc}"), folder)
    if name == INDEX:
        return root, None
    match = re.fullmatch(r"sitemap-(.+)\.xml", unquote(name))
    if match:
        address = parse_address(match[1])
        sources = [address.registration] if address else possible_parents(match[1])
        if any(source.is_on(root.origin) for source in sources):
            return root, match[1]
    raise ValueError(
        f"{quoted(url)} is neither {root.index_url} nor the XML file of one of its sources."
    )
