"""Django puts a protocol and a domain before every `location`, even one that has its own."""

import re

# As django-hosts gives it. With no dot or port, as in "//about/", it is a path with a stray slash.
_OWN_HOST = r"//(?:localhost|[^/?#]+[.:][^/?#]+)/"
_HAS_OWN_HOST = re.compile(_OWN_HOST)
_DOUBLED = re.compile(rf"(https?:)//[^/?#]*?((?:https?://|{_OWN_HOST}).*)", re.DOTALL)
_AFTER_NONE = re.compile(r"https?://[^/]*None")


def joined(root: str, location: str) -> str:
    """The URL for what `location` gave. `root` is the class's protocol and domain."""
    if _HAS_OWN_HOST.match(location):
        return f"{root.partition('//')[0]}{location}"
    # Anything else is a whole URL, or a slip that the listing reports.
    is_relative = location[:1] in "/?#" or (root.endswith("/") and "://" not in location)
    return root + location if is_relative else location


def mended(url: object) -> str | None:
    """The same for a URL that Django has joined already."""
    if url is None or _AFTER_NONE.fullmatch(text := str(url)):
        return None
    if doubled := _DOUBLED.fullmatch(text):
        scheme, own = doubled.groups()
        return scheme + own if own.startswith("//") else own
    return text
