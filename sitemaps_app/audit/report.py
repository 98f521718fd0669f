"""Define the findings of sitemap_check, collect them, and print them as text or JSON."""

from __future__ import annotations

import json
import sqlite3
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from enum import Enum
from itertools import groupby, islice
from pathlib import Path
from textwrap import wrap
from typing import Literal, NamedTuple, get_args

import django

from ..formats.values import one_line, quoted, several

Level = Literal["error", "warning", "hint"]
# Called with a unit, such as "pages", and how many more of them are done.
Progress = Callable[[str, int], object]

_LIBRARY_FOLDERS = (Path(django.__file__).parent, Path(__file__).parent.parent)

EXAMPLES = 3
_COLUMNS = ("Source", "Files", "Entries", "Bytes", "Seconds", "Queries", "Pages")


class Kind(Enum):
    """Every kind of finding, in the order of the report. docs/checking.md lists them too."""

    FAILING_SOURCE = (
        "error",
        "The source cannot be built",
        "Mend the code or the query named here. Until then, crawlers get an old copy or none.",
    )
    OVERFLOW = (
        "error",
        "A file cannot hold its rows",
        "Lower the source's `limit`. The site cuts such a file in two by itself, but a crawl may "
        "miss the second half.",
    )
    SKIPPED_ROW = (
        "error",
        "A row is left out by a fault",
        "Mend the row or the attribute named here, or leave the row out in items().",
    )
    PAGE_ERROR = (
        "error",
        "A page raises an exception",
        "Mend the view, or leave the row out in items().",
    )
    BAD_STATUS = (
        "error",
        "A page does not answer 200",
        "Make items() agree with the view about which pages the public can see.",
    )
    REDIRECT = (
        "error",
        "A page redirects",
        "Have `location` give the final URL, or leave the page out if it needs a login.",
    )
    NOINDEX = (
        "error",
        "A page forbids indexing",
        "Take the directive off the page, or leave the page out in items().",
    )
    OTHER_CANONICAL = (
        "error",
        "A page names another URL as canonical",
        "Have `location` give the canonical URL, or correct the page's canonical link.",
    )
    LOST_PAGE = (
        "error",
        "A page was listed before, and is not now",
        "List it again. If it is meant to go, have it redirect, answer 404 or 410, or say noindex.",
    )
    LARGE_LOSS = (
        "error",
        "A large part of the site, or of one folder, is lost with no redirects",
        "Look at items(), and at the data that the check runs on. If the pages have moved, "
        "redirect their old URLs. If they are meant to go, run this once without --against.",
    )
    LOST_UNCHECKED = (
        "error",
        "Pages may be lost, and the check cannot tell",
        "Mend the cause named here. If only a person can judge these URLs, open them yourself, "
        "and take them out of a saved copy of the baseline.",
    )
    LOST_EXTRAS = (
        "error",
        "Images, videos, hreflang links or news were listed before, and are not now",
        "Give the source `images` or `videos`, or its languages. For news, register a NewsSource. "
        "If they are meant to go, run this once without --against.",
    )
    LOST_SITEMAP = (
        "error",
        "The sitemap's old address no longer works",
        "Redirect it with django.views.generic.RedirectView. Put this first in your urlpatterns, "
        "outside i18n_patterns():",
    )
    BLOCKED_SITE = (
        "error",
        "robots.txt closes the live site to crawlers",
        "Have SITEMAPS_BLOCK_CRAWLERS list only hosts that are not live, or mend robots.txt. To "
        "check a staging site, give its own origin with --base-url.",
    )

    LARGE_FILE = (
        "warning",
        "A file is near the size limit",
        "Lower the source's `limit` before the file overflows.",
    )
    SKIPPED_IMAGE = ("warning", "An image is left out", "Mend the row's data, or `images`.")
    SKIPPED_VIDEO = ("warning", "A video is left out", "Mend the row's data, or `videos`.")
    SKIPPED_LINK = (
        "warning",
        "An hreflang link is left out",
        "Mend the row's data, or the attribute named here.",
    )
    SKIPPED_VALUE = (
        "warning",
        "A value is left out",
        "Mend the row's data, or the attribute named here.",
    )
    DUPLICATE = (
        "warning",
        "A URL is listed more than once",
        "Narrow items(), or give each row a URL of its own.",
    )
    NONE_IN_URL = (
        "warning",
        "A URL has None in its path",
        "Leave rows with a null out of items(), or give `location` a value to use instead.",
    )
    OTHER_HOST = (
        "warning",
        "A URL has another scheme, host or port than the sitemap",
        "Have `location` give a path, or list the page in its own site's sitemap. "
        "On Wagtail, set the site's hostname and port under Settings, Sites.",
    )
    OUTSIDE_DIRECTORY = (
        "warning",
        "A URL lies outside the sitemap's directory",
        'Include sitemaps_app.urls at the root: path("", include("sitemaps_app.urls")).',
    )
    BLOCKED = (
        "warning",
        "robots.txt blocks a listed URL",
        "Allow it in robots.txt, or leave it out in items().",
    )
    ROBOTS_SITEMAP = (
        "warning",
        "robots.txt does not lead crawlers to the sitemaps",
        "Give it a Sitemap line with the index's whole URL, and none for a file that is gone.",
    )
    SHADOWED_INDEX = (
        "warning",
        "Crawlers get another sitemap.xml than the one that was checked",
        "Remove the old file, as from WHITENOISE_ROOT, or the old view.",
    )
    ONE_LANGUAGE = (
        "warning",
        "A Sitemap class lists only one language of its pages",
        "Set i18n = True on the class, or pass it to register(). A get_urls() of its own must "
        "call Django's, or give each language itself. If one language is meant, also name it in "
        "`languages`.",
    )
    NOT_SPLIT = (
        "warning",
        "The source's split_by has no effect",
        "Choose one with at most 1,000 values, on a queryset that is not sliced or combined.",
    )
    FUTURE_LASTMOD = (
        "warning",
        "A lastmod lies in the future",
        "Give the time of the page's last change, and check the time zone of naive datetimes.",
    )
    SAME_LASTMOD = (
        "warning",
        "Every entry has the same lastmod",
        "Give the time of each page's own last change, or no `lastmod`. Search engines stop "
        "trusting dates that prove wrong.",
    )
    ONE_WAY_HREFLANG = (
        "warning",
        "An hreflang link has no way back",
        "Give both pages the same alternates. Google ignores a pair that links one way.",
    )
    UNLISTED_HREFLANG = (
        "warning",
        "An hreflang link leads to a page that is not listed",
        "List that page with the same alternates, or drop the link.",
    )

    EARLY_DATE = (
        "hint",
        "A date before 1970 is left out",
        "Give the time of the page's last change, or None.",
    )
    BLOCKED_BY_NAME = (
        "hint",
        "robots.txt blocks a listed URL, as a crawler's name ends at a space or a slash",
        "Write the name as its owner does, such as Googlebot-Image.",
    )
    SAME_PAGE = (
        "hint",
        "URLs that differ only in a #fragment, ./ or ../ are one page",
        "List the page once, by its plain URL.",
    )
    UNLISTED_PAGE = (
        "hint",
        "A page may be indexed, but is in no source",
        "Add it to a source. If it should stay out of search results, have it say noindex.",
    )
    UNLISTED_MODEL = (
        "hint",
        "A model has pages, but no source",
        "If its pages should be indexed, register() the model in a sitemaps.py.",
    )
    BLOCKED_FILE = (
        "hint",
        "robots.txt blocks a sitemap file, so its URLs are never read",
        "Narrow the rule, or allow the sitemap files with a longer one.",
    )
    BLOCKED_MEDIA = (
        "hint",
        "robots.txt blocks a listed image or video",
        "Allow its folder in robots.txt, or leave it out of `images` or `videos`.",
    )
    BROAD_RULE = (
        "hint",
        "A robots rule may close more than was meant",
        "A rule closes every URL that starts with it. End it with / for a folder, or with $ for "
        "one page.",
    )
    BUNCHED_LASTMOD = (
        "hint",
        "Most of a source's dates fall within a few minutes",
        "If an import or a bulk save set them, restore each page's own date, or give no "
        "`lastmod`. Search engines stop trusting dates that prove wrong.",
    )
    QUERY_PER_ROW = (
        "hint",
        "The source runs a query for each row",
        "Add select_related() or prefetch_related() in items(), or name the field with F().",
    )
    SETS_COOKIE = (
        "hint",
        "Public files come with a cookie, so a proxy or CDN will not keep them",
        "Have the proxy drop Set-Cookie and Vary: Cookie for the sitemaps, as the nginx example "
        "in docs/production.md does.",
    )
    MIDDLEWARE_ANSWERED = (
        "hint",
        "Middleware keeps an anonymous visitor from the sitemaps",
        "None is needed on a site that is closed on purpose.",
    )
    FULL_FILE = ("hint", "A file is full", "None is needed: further rows go into further files.")
    LEFT_OUT = (
        "hint",
        "A row has no URL, or one that is closed to crawlers",
        "None is needed, if that is what you want.",
    )
    UNDATED_ROWS = (
        "hint",
        "Rows with no listed_from count as drafts, and are left out",
        'None is needed for drafts. If a null means "at once", give listed_from a Coalesce() with '
        "a fixed date in the past, as docs/sources.md shows.",
    )
    EMPTY_SOURCE = (
        "hint",
        "The source lists nothing",
        "If it should, look at items() and at the data that the check runs on.",
    )

    def __init__(self, level: Level, heading: str, fix: str) -> None:
        self.level, self.heading, self.fix = level, heading, fix

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass
class SourceStats:
    """The totals of one source on one origin."""

    origin: str
    source: str
    files: int = 0
    entries: int = 0
    bytes: int = 0
    seconds: float = 0
    queries: int = 0
    pages: int = 0
    reads: str = ""  # "columns", "instances" or "items".
    obstacles: dict[str, str] = field(default_factory=dict)  # Why each method is called.


@dataclass
class Comparison:
    """The totals of `--against`."""

    files: int = 0
    baseline: int = 0
    lost: int = 0
    added: int = 0
    invalid: int = 0  # Entries of the baseline that hold no URL.
    rendered: dict[str, int] = field(default_factory=dict)  # Lost pages, by what they answer.
    by_path: dict[str, str] = field(default_factory=dict)  # From an old origin to the new one.
    passed_over: list[str] = field(default_factory=list)  # Other tools' files, still in use.


class Finding(NamedTuple):
    origin: str
    source: str | None
    row: str | None
    url: str | None
    cause: str
    code: str | None = None  # A line of Python that completes the kind's fix.


class Report:
    """The findings of one run. They are kept in a temporary file, as every entry may have one."""

    def __init__(self, ignored: Collection[Kind] = ()) -> None:
        self._ignored = ignored
        self.stats_by_source: list[SourceStats] = []
        self.comparison: Comparison | None = None
        self.counts: Counter[Kind] = Counter()  # The findings that are shown.
        self._ignored_count = 0
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE findings (kind, origin, source, row, url, cause, code)")
        self._db.execute("CREATE INDEX by_kind ON findings (kind)")

    def close(self) -> None:
        self._db.close()

    def add(self, kind: Kind, finding: Finding) -> None:
        if kind in self._ignored:
            self._ignored_count += 1
        else:
            self.counts[kind] += 1
        # An ignored finding is stored too, since it may explain another.
        self._db.execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", (kind.name, *finding))

    def note(
        self,
        kind: Kind,
        stats: SourceStats,
        cause: str,
        row: str | None = None,
        url: str | None = None,
    ) -> None:
        """Add a finding about the source that `stats` belongs to."""
        self.add(kind, Finding(stats.origin, stats.source, row, url, cause))

    def findings(self, kind: Kind) -> Iterator[Finding]:
        query = """
            SELECT origin, source, row, url, cause, code FROM findings WHERE kind = ? ORDER BY rowid
        """
        return map(Finding._make, self._db.execute(query, [kind.name]))

    def count(self, level: Level) -> int:
        return sum(count for kind, count in self.counts.items() if kind.level == level)

    def totals(self) -> dict[str, int]:
        """Count the findings by level, and under "ignored" if any kind is ignored."""
        totals = {level: self.count(level) for level in get_args(Level)}
        return totals | ({"ignored": self._ignored_count} if self._ignored else {})

    def passes(self, *, strict: bool) -> bool:
        return not self.count("error") and not (strict and self.count("warning"))


def parse_kinds(values: object) -> set[Kind]:
    """Parse `--ignore`: one or more codes such as "same-lastmod". Raise ValueError for others."""
    known, kinds = {kind.code: kind for kind in Kind}, set()
    for text in ",".join(map(str, several(values))).replace(",", " ").split():
        if (code := text.lower().replace("_", "-")) not in known:
            guess = get_close_matches(code, known, n=1)
            hint = f"Did you mean {guess[0]!r}?" if guess else f"Choose from: {', '.join(known)}."
            raise ValueError(f"{quoted(text)} is not a kind of finding. {hint}")
        kinds.add(known[code])
    return kinds


def describe(error: BaseException) -> str:
    """Return the error on one line, with the last line of the site's own code in its traceback."""
    own = [
        f", at {frame.filename}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(map(Path(frame.filename).is_relative_to, _LIBRARY_FOLDERS))
    ]
    return one_line(error) + "".join(own[-1:])


def text_lines(
    report: Report,
    *,
    is_verbose: bool = False,
    paint: Callable[[Level, str], str] = lambda level, text: text,
) -> Iterator[str]:
    """Yield the report as text. `is_verbose` adds every finding, and how each source is read."""
    for origin, group in groupby(report.stats_by_source, key=lambda stats: stats.origin):
        stats_by_source = list(group)
        yield origin
        yield from _table(stats_by_source)
        if is_verbose:
            yield from _how_sources_are_read(stats_by_source)
        yield ""
    if report.comparison:
        yield from _comparison(report.comparison)
        yield ""
    for kind in Kind:
        if count := report.counts[kind]:
            yield paint(kind.level, f"{kind.level.upper()} {kind.code} ({count:,}): {kind.heading}")
            yield from _findings_with_fix(report, kind, count if is_verbose else EXAMPLES)
            yield ""


def _findings_with_fix(report: Report, kind: Kind, most: int) -> Iterator[str]:
    has_several_origins = len({stats.origin for stats in report.stats_by_source}) > 1
    code_lines = []
    for finding in islice(report.findings(kind), most):
        yield f"  {_subject(finding, has_several_origins)}"
        yield f"    {finding.cause}"
        if finding.code:
            code_lines.append(finding.code)
    if report.counts[kind] > most:
        yield f"  ... and {report.counts[kind] - most:,} more"
    indent = " " * len("  Fix: ")
    yield from wrap(kind.fix, 96, initial_indent="  Fix: ", subsequent_indent=indent)
    for line in dict.fromkeys(code_lines):
        yield indent + line


def summary_line(report: Report) -> str:
    entries = sum(stats.entries for stats in report.stats_by_source)
    pages = sum(stats.pages for stats in report.stats_by_source)
    found = ", ".join(
        _counted(count, name, "ignored" if name == "ignored" else "")
        for name, count in report.totals().items()
    )
    return (
        f"Checked {_counted(entries, 'entry', 'entries')} and {_counted(pages, 'page')}: {found}."
    )


def json_lines(report: Report, *, strict: bool) -> Iterator[str]:
    """Yield the report as one JSON object, a finding at a time."""
    head = {
        "ok": report.passes(strict=strict),
        "counts": report.totals(),
        "sources": [asdict(t) | {"seconds": round(t.seconds, 3)} for t in report.stats_by_source],
    }
    if report.comparison:
        head["against"] = asdict(report.comparison)
    yield json.dumps(head).removesuffix("}") + ', "findings": ['
    left = report.counts.total()
    for kind in filter(report.counts.get, Kind):
        for finding in report.findings(kind):
            left -= 1
            fields = {"level": kind.level, "kind": kind.code, **finding._asdict(), "fix": kind.fix}
            if code := fields.pop("code"):
                fields["fix"] = f"{kind.fix} {code}"
            yield json.dumps(fields) + ("," if left else "")
    yield "]}"


def _table(stats_by_source: list[SourceStats]) -> Iterator[str]:
    rows = [_COLUMNS, *map(_cells, stats_by_source)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *figures in rows:
        yield "  ".join(["", name.ljust(first), *map(str.rjust, figures, widths)])


def _how_sources_are_read(stats_by_source: list[SourceStats]) -> Iterator[str]:
    for stats in stats_by_source:
        if stats.reads:
            yield f"  {stats.source} is built from {stats.reads}."
        for name, why in stats.obstacles.items():
            yield f"    {name} is called for each row: {one_line(why)}"


def _comparison(totals: Comparison) -> Iterator[str]:
    baseline = f"{_counted(totals.baseline, 'URL')} in {_counted(totals.files, 'file')}"
    yield f"Against {baseline}: {totals.lost:,} lost, {totals.added:,} added."
    if rendered := sum(totals.rendered.values()):
        outcomes = ", ".join(f"{count:,} {name}" for name, count in sorted(totals.rendered.items()))
        yield f"  Rendered {rendered:,} of the lost: {outcomes}."
    for old, new in totals.by_path.items():
        yield f"  The paths on {old} are compared with those on {new}."
    for url in totals.passed_over:
        yield f"  {url} is not compared, since the site still names it and does not build it."
    if totals.invalid:
        entries = _counted(totals.invalid, "entry", "entries")
        yield f"  Not compared, for lack of a valid URL: {entries}."


def _cells(stats: SourceStats) -> list[str]:
    sizes = (f"{count:,}" for count in (stats.files, stats.entries, stats.bytes))
    return [stats.source, *sizes, f"{stats.seconds:.2f}", f"{stats.queries:,}", f"{stats.pages:,}"]


def _subject(finding: Finding, with_origin: bool) -> str:
    origin, source, row, url = finding.origin, finding.source, finding.row, finding.url
    is_origin_needed = with_origin and not (url or "").startswith(f"{origin}/")
    parts = [origin if is_origin_needed else None, source, row and f"row {row}", url]
    return ", ".join(filter(None, parts)) or origin


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"
