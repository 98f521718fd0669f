"""Submit sitemaps and read their status through Google's Search Console API (v1)."""

from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import quote, urlsplit

from urllib3 import BaseHTTPResponse, PoolManager

from ..formats.urls import clean_origin
from ..formats.values import one_line, quoted
from . import calls
from .calls import SubmitError, call, general_fix

DOMAIN = "sc-domain:"  # A property is a URL prefix, or a domain with this in front.

ENDPOINT = "https://searchconsole.googleapis.com"
SCOPE = "https://www.googleapis.com/auth/webmasters"
_INSTALL = (
    'Search Console needs the packages that the extra "google" brings. '
    'Install them with: pip install "google-auth[requests,urllib3]"'
)


class SearchConsole:
    def __init__(self, endpoint: str | None, *, read_only: bool = False) -> None:
        self._sites = f"{endpoint or ENDPOINT}/webmasters/v3/sites"
        self._scope = f"{SCOPE}.readonly" if read_only else SCOPE
        credentials = _sign_in(self._scope)
        self._account = getattr(credentials, "service_account_email", "the signed-in account")
        self._token = str(credentials.token)
        self._headers: dict[str, str] = {}
        credentials.apply(self._headers)

    def find_property(self, url: str) -> str:
        entries = self._call("GET", "").get("siteEntry", [])
        if name := _best_property(entries, url):
            return name
        known = one_line(", ".join(entry["siteUrl"] for entry in entries)) or "none"
        raise SubmitError(
            f"{self._account} has no verified property that holds {url} (it has: {known}). "
            f"{self._add_user}"
        )

    def submit(self, site: str, url: str) -> None:
        self._call("PUT", f"/{quote(site, safe='')}/sitemaps/{quote(url, safe='')}")

    def sitemaps(self, site: str, index: str | None = None) -> list[dict[str, Any]]:
        """Return the files that were submitted, or those that an index lists."""
        query = f"?sitemapIndex={quote(index, safe='')}" if index else ""
        answer = self._call("GET", f"/{quote(site, safe='')}/sitemaps{query}")
        return list(answer.get("sitemap", []))

    @property
    def _add_user(self) -> str:
        return (
            f"In Search Console, give {self._account} Full permission under the property's "
            "Settings > Users and permissions."
        )

    def _call(self, method: str, path: str) -> dict[str, Any]:
        response = call(method, self._sites + path, self._headers)
        if not 200 <= response.status < 300:
            raise SubmitError(self._explain(response))
        with suppress(ValueError):
            answer = response.json() if response.data else {}
            if isinstance(answer, dict):
                return answer
        raise SubmitError(f"The answer is not Search Console's. {general_fix(response.status)}")

    def _explain(self, response: BaseHTTPResponse) -> str:
        status, said = response.status, ""
        with suppress(ValueError, LookupError, TypeError):
            message = str(response.json()["error"]["message"]).replace(self._token, "<token>")
            said = f" ({one_line(message)})"
        if status == 401:
            fix = "It does not accept the credentials. Make a new key, or sign in again."
        elif status == 403:
            fix = self._fix_for_403(response.data)
        elif status in (400, 404) and said:
            fix = "Check that the property exists as spelled, and holds the site's address."
        else:
            fix = general_fix(status)
        return f"Search Console answered {status}{said}. {fix}"

    def _fix_for_403(self, body: bytes) -> str:
        """Choose the advice by the body, since Google has one status for many causes."""
        if b"quota project" in body:
            return "Name one with: gcloud auth application-default set-quota-project PROJECT"
        if b"accessNotConfigured" in body or b"SERVICE_DISABLED" in body:
            return "Enable the Google Search Console API in the credentials' Cloud project."
        if b"authentication scopes" in body:
            return f"Give the credentials the scope {self._scope}."
        if b"usageLimits" in body or b"RATE_LIMIT_EXCEEDED" in body:
            return "The project's quota is used up. Try again later."
        return self._add_user


def parse_property(text: str, url: str) -> str:
    """Parse `--property` into the API's spelling. The property must contain the URL."""
    try:
        name = _clean_property(text.strip())
    except ValueError as error:
        raise SubmitError(f"--property: {error}.") from None
    if not _contains(name, url):
        raise SubmitError(
            f"--property: {quoted(name)} does not hold {url}. Name one that does, or pick the "
            "site with --base-url."
        )
    return name


def _best_property(entries: list[dict[str, Any]], url: str) -> str | None:
    """Choose among the properties that contain the URL: writable first, then the narrowest."""
    ranked = []
    for entry in entries:
        # The API's description has SITE_FULL_USER where its answers have siteFullUser.
        level = entry.get("permissionLevel", "").replace("_", "").lower()
        name: str = entry["siteUrl"]
        if level != "siteunverifieduser" and _contains(name, url):
            may_submit = level in ("siteowner", "sitefulluser")
            is_url_prefix = not name.startswith(DOMAIN)
            ranked.append((may_submit, is_url_prefix, len(name), name))
    return max(ranked)[-1] if ranked else None


def _clean_property(text: str) -> str:
    if "://" in text and not text.lower().startswith(DOMAIN):
        return f"{clean_origin(text)}{urlsplit(text).path.rstrip('/')}/"
    # Search Console itself shows a domain property as the bare name.
    domain = text.lower().removeprefix(DOMAIN).strip().rstrip("/")
    if not domain or "/" in domain or ":" in domain:
        raise ValueError(f"write {quoted(text)} like https://example.org/ or {DOMAIN}example.org")
    return DOMAIN + clean_origin(f"https://{domain}").removeprefix("https://")


def _contains(name: str, url: str) -> bool:
    try:
        name = _clean_property(name)
    except ValueError:  # An account may have other kinds of property, such as apps.
        return False
    if name.startswith(DOMAIN):
        return f".{urlsplit(url).hostname}".endswith(f".{name.removeprefix(DOMAIN)}")
    return url.startswith(name)


def _sign_in(scope: str) -> Any:
    """Return the Application Default Credentials, with a fresh access token."""
    try:
        auth: Any = import_module("google.auth")
        transport: Any = import_module("google.auth.transport.urllib3")
    except ImportError:
        raise SubmitError(_INSTALL) from None
    # google-auth does its own retrying.
    with PoolManager(timeout=calls.TIMEOUT, retries=False) as pool:
        request = transport.Request(pool)
        try:
            credentials, _ = auth.default(scopes=[scope], request=request)
        except ImportError:  # For workload identity it wants requests, whatever it is given.
            raise SubmitError(_INSTALL) from None
        except Exception as error:  # A file of the wrong shape can raise anything.
            raise SubmitError(
                f"There are no usable Google credentials ({_cause(error)}). Set "
                "GOOGLE_APPLICATION_CREDENTIALS to the path of a service account's JSON key."
            ) from None
        try:
            credentials.refresh(request)
        except auth.exceptions.GoogleAuthError as error:
            raise SubmitError(
                f"Signing in to Google failed ({_cause(error)}). Check the network and the clock, "
                "and that the key has not been deleted."
            ) from None
    return credentials


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) or not error.args:
        return one_line(error)
    return one_line(error.args[0])  # A further argument may hold the token server's whole answer.
