"""Define the kinds of finding that sitemap_check reports, each with its level and its fix."""

from __future__ import annotations

from difflib import get_close_matches
from enum import Enum
from typing import Literal

from ..formats.values import quoted, several

Level = Literal["error", "warning", "hint"]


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
        "redirect each to its new URL, not to the home page. If they are meant to go, add "
        "--ignore large-loss this once.",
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
        "If they are meant to go, add --ignore lost-extras this once.",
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


def parse_kinds(values: object) -> set[Kind]:
    """Parse `--ignore`: one or more codes such as "same-lastmod". Raise ValueError for others."""
    words = [word for value in several(values) for word in str(value).replace(",", " ").split()]
    return {_parse_kind(word) for word in words}


def _parse_kind(word: str) -> Kind:
    known = {kind.code: kind for kind in Kind}
    code = word.lower().replace("_", "-")
    if code not in known:
        guesses = get_close_matches(code, known, n=1)
        hint = f"Did you mean {guesses[0]!r}?" if guesses else f"Choose from: {', '.join(known)}."
        raise ValueError(f"{quoted(word)} is not a kind of finding. {hint}")
    return known[code]
