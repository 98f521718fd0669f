"""Send URLs to IndexNow."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..protocol.entries.text import one_line
from .calls import SubmitError, call, general_fix

ENDPOINT = "https://api.indexnow.org/indexnow"
MOST_URLS = 10_000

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
    is_key_pending: bool = False
    errors: list[str] = field(default_factory=list)


def send(urls: Iterable[str], index_url: str, key: str, endpoint: str | None = None) -> Outcome:
    """A host that is refused loses the rest of its batches; the other hosts are still sent."""
    endpoint = endpoint or ENDPOINT
    if not urlsplit(endpoint).path:
        endpoint += "/indexnow"
    # The key file lies beside the index.
    directory = urlsplit(index_url).path.rpartition("/")[0]
    by_host = defaultdict(list)
    for url in dict.fromkeys(urls):
        by_host[urlsplit(url).netloc].append(url)

    outcome = Outcome()
    for host, own in by_host.items():
        for start in range(0, len(own), MOST_URLS):
            batch = own[start : start + MOST_URLS]
            try:
                outcome.is_key_pending |= _post(endpoint, host, directory, key, batch) == 202
            except SubmitError as error:
                reason = str(error).replace(key, "<key>")
                outcome.errors.append(f"{host}: {len(own) - start:,} not sent. {reason}")
                break
            outcome.sent += len(batch)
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
    # Before it is shortened, which could leave a part of the key.
    said = response.data.decode(errors="replace").replace(key, "<key>").strip()[:200]
    fix = _FIXES[status].format(key_file=key_file) if status in _FIXES else general_fix(status)
    raise SubmitError(f"IndexNow answered {status}{f' ({one_line(said)})' if said else ''}. {fix}")
