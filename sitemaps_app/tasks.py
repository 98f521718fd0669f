"""Work for background workers."""

from __future__ import annotations

from urllib.parse import unquote, urlsplit

from . import registry
from .addresses import Address, parse_address
from .ahead import Run
from .background import task
from .entries.text import quoted
from .files import index_url
from .origins import Origin, parse_origin
from .store import Unavailable

__all__ = ["build_file"]


@task
def build_file(url: str, *, force: bool = False) -> list[str]:
    """Put the XML file with this URL into the cache, unless it is fresh there and not forced.

    For the index, returns the URLs of all the other files. For any of those, returns none.
    """
    origin, address = _parse(url)
    sources = [address.source] if address else list(registry.sources.values())
    run = Run(origin, forced=sources if force else ())
    if address is None:
        if run.build_index() is None:
            raise Unavailable(" ".join(run.store.failures.values()))
        return [run.files.url(*each) for source in sources for each in run.addresses(source)]
    if run.build(address):
        run.build_source(address.source, around=address.span)
        run.build_index()
    if failures := run.failures(address.source):
        raise Unavailable(" ".join(failures))
    return []


def _parse(url: str) -> tuple[Origin, Address | None]:
    """The address is None for the index."""
    parts = urlsplit(url.strip())
    if not (parts.scheme and parts.netloc):
        raise ValueError(f"{quoted(url)} is not a full URL, like https://example.org/sitemap.xml.")
    origin = parse_origin(f"{parts.scheme}://{parts.netloc}")
    asked, index = origin.url + parts.path.rstrip("/"), index_url(origin)
    if asked == index:
        return origin, None
    name = asked.removeprefix(f"{index.removesuffix('.xml')}-")
    if name.endswith(".xml") and (address := parse_address(unquote(name.removesuffix(".xml")))):
        return origin, address
    raise ValueError(f"{quoted(url)} is neither {index} nor the XML file of a registered source.")
