"""Send URLs to IndexNow."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..formats.values import one_line
from .calls import SubmitError, call, general_fix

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
    is_key_pending: bool = False  # IndexNow took the URLs, and has yet to fetch the key file.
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
    for host, host_urls in by_host.items():
        for start in range(0, len(host_urls), MAX_URLS):
            batch = host_urls[start : start + MAX_URLS]
            try:
                status = _post(endpoint, host, directory, key, batch)
            except SubmitError as error:
                reason = str(error).replace(key, "<key>")
                outcome.errors.append(f"{host}: {len(host_urls) - start:,} not sent. {reason}")
                break
            outcome.sent += len(batch)
            if status == 202:
                outcome.is_key_pending = True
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
    # The key is hidden before the text is shortened, which could leave a part of it.
    said = response.data.decode(errors="replace").replace(key, "<key>").strip()[:200]
    fix = _FIXES[status].format(key_file=key_file) if status in _FIXES else general_fix(status)
    detail = f" ({one_line(said)})" if said else ""
    raise SubmitError(f"IndexNow answered {status}{detail}. {fix}")
