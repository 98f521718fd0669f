"""Report the loss of a large share of the site, or of one folder, whatever its pages answer now."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from django.utils.encoding import escape_uri_path
from django.utils.translation import get_language_from_path

from ..conf import SiteRoot
from .baseline import Baseline
from .client import page_key
from .kinds import Kind
from .report import Finding, Report

MIN_URLS_IN_FOLDER = 20


def _is_large(lost: int, total: int) -> bool:
    is_over_a_tenth = lost * 10 > total and lost > 100
    is_over_half = lost * 2 > total and lost >= 5
    return is_over_a_tenth or is_over_half


class _Folder(NamedTuple):
    """Pages that are probably of one kind, as their paths start alike. None stands for any."""

    origin: str
    language: str | None  # "de" in /de/company/acme/, and "" where a path has no such prefix.
    name: str | None  # "company" there, and "" for a page at the top, such as /de/about/.

    def with_wider_folders(self) -> list[_Folder]:
        """Return every folder that holds this one's pages, the widest first."""
        in_all_languages = self._replace(language=None)
        if not self.language:
            return [in_all_languages, self]
        # /hr/ may be Croatian or Human Resources, so it also counts as a folder itself.
        return [self._replace(name=None), in_all_languages, self]

    def describe(self) -> str:
        prefix = f"/{self.language}/" if self.language else "/"
        if self.name is None:
            return f"under {prefix}"
        return f"under {prefix}{self.name}/" if self.name else f"directly under {prefix}"


class LargeLosses:
    """Count the pages that are lost with no permanent redirect, and report too many."""

    def __init__(self, baseline: Baseline, roots: Mapping[str, SiteRoot], report: Report) -> None:
        self._baseline, self._report = baseline, report
        # By origin, the paths that the site may lie under, as with FORCE_SCRIPT_NAME.
        self._site_paths = {
            origin: [escape_uri_path(root.path), escape_uri_path(f"{root.script_name}/")]
            for origin, root in roots.items()
        }
        self._language_of = lru_cache(maxsize=1024)(get_language_from_path)
        self._lost: Counter[_Folder] = Counter()
        self._examples: dict[_Folder, str] = {}

    def add(self, origin: str, url: str) -> None:
        folder = self._folder_of(origin, page_key(url.removeprefix(origin)))
        self._lost[folder] += 1
        self._examples.setdefault(folder, url)

    def check(self, origin: str, total: int) -> None:
        """Report the whole site's loss on `origin`, or else each folder's on its own origin."""
        lost = self._lost.total()
        if _is_large(lost, total):
            cause = f"{lost:,} of {total:,} URLs are lost with no permanent redirect"
            self._report.add(Kind.LARGE_LOSS, Finding(origin, None, None, None, cause))
        elif _is_large(lost, MIN_URLS_IN_FOLDER):  # Fewer would be too few for any folder.
            self._check_folders()

    def _check_folders(self) -> None:
        lost: Counter[_Folder] = Counter()
        for narrowest, count in self._lost.items():
            for folder in narrowest.with_wider_folders():
                lost[folder] += count
        sizes = self._sizes_in_baseline(set(lost))

        large: dict[_Folder, str] = {}
        for narrowest, example in self._examples.items():
            for folder in narrowest.with_wider_folders():
                if sizes[folder] >= MIN_URLS_IN_FOLDER and _is_large(lost[folder], sizes[folder]):
                    large.setdefault(folder, example)
                    break  # The folders within it would tell of the same pages.

        for folder, example in large.items():
            cause = (
                f"{lost[folder]:,} of the {sizes[folder]:,} URLs {folder.describe()} are lost with "
                "no permanent redirect, such as this one"
            )
            self._report.add(Kind.LARGE_LOSS, Finding(folder.origin, None, None, example, cause))

    def _sizes_in_baseline(self, folders: set[_Folder]) -> Counter[_Folder]:
        """Count only these folders' pages, since a site may have a folder for every user."""
        sizes: Counter[_Folder] = Counter()
        each_pages_folder = (
            self._folder_of(page.new_origin, page.key) for page in self._baseline.pages()
        )
        for narrowest, run in groupby(each_pages_folder):  # The pages are sorted by path.
            count = sum(1 for _ in run)
            for folder in folders.intersection(narrowest.with_wider_folders()):
                sizes[folder] += count
        return sizes

    def _folder_of(self, origin: str, path: str) -> _Folder:
        site_paths = self._site_paths.get(origin, [])
        site_path = next((each for each in site_paths if path.startswith(each)), "/")
        rest = path.removeprefix(site_path)

        language, _, after_language = rest.partition("/")
        if self._language_of(f"/{language}/"):
            rest = after_language
        else:
            language = ""

        # A query leads into a folder as a slash does: /product?id=7 is one of many products.
        name, _, inside = rest.replace("?", "/", 1).partition("/")
        return _Folder(origin, language, name if inside else "")
