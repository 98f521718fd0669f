"""Search Console properties: a URL prefix, or a domain as in "sc-domain:example.org"."""

from typing import Any
from urllib.parse import urlsplit

from ..protocol.entries.text import quoted
from ..protocol.entries.urls import clean_origin
from .calls import SubmitError

DOMAIN = "sc-domain:"


def parse_property(text: str, url: str) -> str:
    """The property as the API spells it. It must hold the URL."""
    try:
        name = _clean(text.strip())
    except ValueError as error:
        raise SubmitError(f"--property: {error}.") from None
    if not _holds(name, url):
        raise SubmitError(
            f"--property: {quoted(name)} does not hold {url}. Name one that does, or pick the "
            "site with --base-url."
        )
    return name


def best_property(entries: list[dict[str, Any]], url: str) -> str | None:
    """Of those that hold the URL: one that allows submitting, and then the narrowest."""
    ranked = []
    for entry in entries:
        # The API's description has SITE_FULL_USER where its answers have siteFullUser.
        level = entry.get("permissionLevel", "").replace("_", "").lower()
        name: str = entry["siteUrl"]
        if level != "siteunverifieduser" and _holds(name, url):
            may_submit = level in ("siteowner", "sitefulluser")
            ranked.append((may_submit, not name.startswith(DOMAIN), len(name), name))
    return max(ranked)[-1] if ranked else None


def _clean(text: str) -> str:
    if "://" in text and not text.lower().startswith(DOMAIN):
        return f"{clean_origin(text)}{urlsplit(text).path.rstrip('/')}/"
    # Search Console itself shows a domain property as the bare name.
    domain = text.lower().removeprefix(DOMAIN).strip().rstrip("/")
    if not domain or "/" in domain or ":" in domain:
        raise ValueError(f"write {quoted(text)} like https://example.org/ or {DOMAIN}example.org")
    return DOMAIN + clean_origin(f"https://{domain}").removeprefix("https://")


def _holds(name: str, url: str) -> bool:
    try:
        name = _clean(name)
    except ValueError:  # An account may have other kinds of property, such as apps.
        return False
    if name.startswith(DOMAIN):
        return f".{urlsplit(url).hostname}".endswith(f".{name.removeprefix(DOMAIN)}")
    return url.startswith(name)
