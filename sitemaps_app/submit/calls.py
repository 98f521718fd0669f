"""Make HTTP requests to IndexNow and Google, with a timeout and with retries."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from urllib3 import BaseHTTPResponse, PoolManager, Retry, Timeout
from urllib3.exceptions import HTTPError, InvalidHeader, MaxRetryError

from .._version import VERSION
from ..formats.urls import clean_origin
from ..formats.values import one_line, quoted

TIMEOUT = Timeout(connect=10, read=30)
RETRIES = 4
BUSY = frozenset({429, *range(500, 600)})


class SubmitError(Exception):
    """A submission failed. The message gives the cause and the fix, and never a secret."""


def call(method: str, url: str, headers: dict[str, str], **options: Any) -> BaseHTTPResponse:
    """Return the last response, whatever its status. Follow no redirect: it would leak secrets."""
    headers = {"User-Agent": f"django-sitemaps-app/{VERSION}", **headers}
    try:
        with PoolManager(timeout=TIMEOUT, retries=_RETRY) as pool:
            return pool.request(method, url, headers=headers, redirect=False, **options)
    except HTTPError as error:
        cause = one_line(error.reason if isinstance(error, MaxRetryError) else error)
        raise SubmitError(
            f"No answer from {quoted(clean_origin(url))} ({cause}). Check the address, and that "
            "this machine may connect to it."
        ) from None


def general_fix(status: int) -> str:
    """Return advice for a status to which the service gives no meaning of its own."""
    if status in BUSY:
        return f"It was still busy after {RETRIES + 1} tries. Try again later."
    return "Check that the endpoint is the service's own address."


def parse_endpoint(text: str) -> str:
    """Parse `--endpoint` into a URL with no trailing slash."""
    try:
        parts = urlsplit(text.strip())
        if parts.query or parts.fragment:
            raise ValueError("it must end with its path; leave out the rest")
        return clean_origin(text.strip()) + parts.path.rstrip("/")
    except ValueError as error:
        raise SubmitError(f"--endpoint: {error}.") from None


class _Retry(Retry):
    def get_backoff_time(self) -> float:
        # urllib3 would make its first retry at once.
        return max(super().get_backoff_time(), self.backoff_factor)

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        with suppress(InvalidHeader):
            return super().get_retry_after(response)
        return None


_RETRY = _Retry(
    total=RETRIES,
    allowed_methods=None,  # Every call here is safe to repeat, POST included.
    status_forcelist=BUSY,
    backoff_factor=1,
    retry_after_max=60,
    raise_on_status=False,
)
