"""Make URLs absolute, resolved and ASCII, and percent-encode them exactly once."""

import re
import string
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlsplit

import idna
from django.utils.functional import Promise

from . import limits
from .values import quoted

ANY_ORIGIN = "https://www.example.org"  # To try a value where no origin is known.
PATH_PUNCTUATION = "-._~!$&'()*+,;=:@/"
_PATH_BYTES = (string.ascii_letters + string.digits + PATH_PUNCTUATION).encode()
_BARE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
_DOT_SEGMENT = re.compile(r"/(?:\.|%2[eE]){1,2}(?![^/?#\n])")
_HOST = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?|\[[0-9a-f:.]+\]")
# The query parameters of S3, CloudFront, Google Cloud Storage, Azure, Swift, nginx and image CDNs.
_EXPIRY = re.compile(
    r"[?&]([\w-]*expires=\d|(exp|ik-t)=\d{9}|se=\d{4}-|policy=[\w~-]{40})", re.IGNORECASE
)
_SIGNATURE = re.compile(r"[?&]([\w-]*sig(nature)?|(ik-)?s|token|md5|hash|hmac)=", re.IGNORECASE)


def clean_origin(url: str) -> str:
    """Return the scheme, host and port of an absolute URL, in their usual form."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ValueError(f"{quoted(url)} does not start with https:// or http://")
    if parts.username is not None:
        raise ValueError("it holds a user name or password, which a sitemap would publish")
    name = parts.hostname or ""
    host = f"[{name}]" if ":" in name else _ascii_host(parts.netloc.partition(":")[0])
    if not _HOST.fullmatch(host):
        raise ValueError(f"{quoted(url)} has no valid host name")
    if parts.port not in (None, 443 if parts.scheme == "https" else 80):
        host += f":{parts.port}"
    return f"{parts.scheme}://{host}"


def clean_url(value: Any, origin: str, *, keep_fragment: bool = False) -> str:
    """Return the clean URL for a URL, a path relative to `origin`, or a stored file."""
    text = _text_of(value)
    if not keep_fragment:  # No crawler sends it, so it names no other page or file.
        text = _text_of(text.partition("#")[0])
    if len(text) <= limits.MAX_URL_LENGTH:
        origin, text = _split_off_origin(text, origin)
        if _has_dot_segment(text):
            text = _without_dot_segments(text)
        halves = _BARE_PERCENT.sub("%25", text).split("#", 1)
        text = origin + "#".join([quote(half, safe=PATH_PUNCTUATION + "?%") for half in halves])
    if len(text) > limits.MAX_URL_LENGTH:
        raise ValueError(f"{quoted(text)} is over {limits.MAX_URL_LENGTH:,} characters long")
    return f"{text}/" if text == origin and len(text) < limits.MIN_URL_LENGTH else text


def _split_off_origin(text: str, origin: str) -> tuple[str, str]:
    """Return a URL's clean origin and the rest of it. A path gets the given origin."""
    if text.startswith("//"):
        text = f"{origin.partition(':')[0]}:{text}"
    if absolute := _ORIGIN.match(text):
        own = origin if absolute[0] == origin else clean_origin(absolute[0])
        return own, text[absolute.end() :]
    if _SCHEME.match(text):
        raise ValueError(f"{quoted(text)} does not start with https://, http:// or /")
    return origin, text if text.startswith("/") else f"/{text}"


def clean_public_url(value: Any, origin: str, *, keep_fragment: bool = False) -> str:
    """Clean a URL for a sitemap to publish, refusing one that is signed for a limited time.

    Such a URL opens a private file to anyone, and has often expired when a crawler comes.
    """
    url = clean_url(value, origin, keep_fragment=keep_fragment)
    if _will_expire(url):
        raise ValueError(
            f"{quoted(url.partition('?')[0])} is signed, and will expire. If the file is public, "
            "have its storage give unsigned URLs: in django-storages, set querystring_auth to False"
        )
    return url


def clean_location(value: Any, origin: str) -> str:
    """Clean a page's URL. Refuse a bare word, which might be a URL name, a host or a path."""
    text = _text_of(value)
    if not text.startswith("/") and not _SCHEME.match(text):
        raise ValueError(f"{quoted(text)} is not a path or a URL: start it with / or https://")
    return clean_public_url(text, origin)


def clean_plain_paths(paths: Sequence[Any], origin: str) -> list[str] | None:
    """Clean many locations at once. Return None if any needs more than the origin in front."""
    try:
        lines = "\n" + "\n".join(paths)
    except TypeError:
        return None
    start = f"\n{origin}/"
    if lines.startswith(start):
        if lines.count("\n") != len(paths):
            return None
        lines = lines.replace(start, "\n/")
        paths = lines.split("\n")[1:]
    if not _are_plain_paths(lines, len(paths)):
        return None
    if len(origin) + max(map(len, paths)) > limits.MAX_URL_LENGTH:
        return None
    return [origin + path for path in paths]


def _are_plain_paths(lines: str, count: int) -> bool:
    """Return True if the text is so many paths that need no cleaning, each after a line break."""
    return (
        count_outside_path(lines, but=b"?%") == lines.count("\n/") == count
        and "\n//" not in lines
        and not _has_dot_segment(lines)
        and not _will_expire(lines)
        and not ("%" in lines and _BARE_PERCENT.search(lines))
    )


def count_outside_path(text: str, but: bytes = b"") -> int:
    """Count the bytes of the text that a URL's path cannot hold without percent-encoding."""
    return len(text.encode(errors="surrogatepass").translate(None, _PATH_BYTES + but))


def _will_expire(url: str) -> bool:
    return "?" in url and bool(_EXPIRY.search(url) and _SIGNATURE.search(url))


def _ascii_host(name: str) -> str:
    """Encode a host by UTS 46, as browsers do. The "idna" codec's older rules turn ß into ss."""
    if name.isascii():
        return name.lower()
    try:
        # idna.encode() would go on to refuse names that browsers open, such as those with "_".
        labels = idna.uts46_remap(name, std3_rules=False).split(".")
    except idna.IDNAError:
        return ""
    return ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels
    )


def _has_dot_segment(text: str) -> bool:
    # A search for one character is many times faster than the pattern.
    return ("." in text or "%" in text) and _DOT_SEGMENT.search(text) is not None


def _without_dot_segments(text: str) -> str:
    """Resolve "." and ".." by RFC 3986. urljoin() would drop empty segments, and miss "%2e"."""
    path = re.split("[?#]", text, maxsplit=1)[0]
    kept: list[str] = []
    dots = ""
    for segment in path.split("/")[1:]:
        dots = segment.lower().replace("%2e", ".")
        if dots == "..":
            del kept[-1:]
        elif dots != ".":
            kept.append(segment)
    if dots in (".", ".."):
        kept.append("")
    return "".join(f"/{segment}" for segment in kept) + text[len(path) :]


def _text_of(value: Any) -> str:
    text = value if isinstance(value, str | Promise) else getattr(value, "url", None)
    if not isinstance(text, str | Promise):
        raise ValueError(f"a {type(value).__name__} is not a URL or a stored file")
    text = str(text).strip()
    if not text:
        raise ValueError("the URL is empty; give None to leave it out")
    return str(text)
