"""What one of the site's pages answers a stranger, asked in this process."""

from __future__ import annotations

from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.urls import set_script_prefix
from django.utils.encoding import iri_to_uri

from ..audit.visitor import MOST_BYTES, Answer
from ..conf.roots import SiteRoot
from ..hosts.as_origin import loaded_handler
from ..hosts.isolation import in_new_thread
from ..hosts.strangers import environ_for
from ..protocol.entries.urls import clean_url


def ask(root: SiteRoot, url: str) -> Answer | None:
    """None if the URL is not Django's to answer.

    The audit's `Visitor` is made for a command: it changes settings and signals for the whole
    process, which a server's other threads would notice.
    """
    top = f"{root.origin.url}{iri_to_uri(root.script_name)}/"
    folders = (settings.MEDIA_URL, settings.STATIC_URL)
    files = tuple({clean_url(folder, root.origin.url) for folder in folders if folder} - {top})
    if not f"{url}/".startswith(top) or url.startswith(files):
        return None

    def send() -> Answer:
        set_script_prefix(root.script_name)
        response: Any = loaded_handler()(WSGIRequest(environ_for(url, root.script_name)))
        if file := getattr(response, "file_to_stream", None):
            file.close()
        body = b"" if response.streaming else response.content[:MOST_BYTES]
        headers = {name.lower(): value for name, value in response.items()}
        return Answer(response.status_code, headers, body.decode(response.charset, "replace"))

    try:
        return in_new_thread(send, "visitor")
    except Exception:  # It timed out, or the site's page for errors failed too.
        return Answer(500)
