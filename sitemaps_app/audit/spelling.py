"""Tools differ in which characters of a URL they encode, though the page is the same."""

from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode

from ..protocol.entries.urls import PATH_PUNCTUATION


def page_key(url: str) -> str:
    """One spelling for all of a clean URL's, or a path's. Most are their own."""
    if "%" not in url and "?" not in url and "#" not in url and url.count("/") != 2:
        return url
    path, _, query = url.partition("#")[0].partition("?")
    if not path.startswith("/") and path.count("/") == 2:  # An origin alone.
        path += "/"
    if "%" in path:
        path = quote(unquote_to_bytes(path), safe=PATH_PUNCTUATION + "[]")
    pairs = parse_qsl(query, keep_blank_values=True, encoding="latin-1") if query else None
    return f"{path}?{urlencode(pairs, encoding='latin-1')}" if pairs else path
