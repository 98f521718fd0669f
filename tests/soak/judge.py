"""Hold what the crawlers fetched against what the database held."""

import sys
from collections import Counter
from functools import cache

from lxml import etree

from tests.crawler import File


class Judge:
    def __init__(self, record, origin):
        self.record, self.origin = record, origin
        self.listed = cache(self._listed)
        self.invalid = []

    def _listed(self, digest):
        """The paths in a file, which is validated on the way."""
        try:
            file = File(self.record.body(digest))
            assert file.locs, "The file is empty."
        except (AssertionError, EOFError, OSError, etree.LxmlError) as error:
            self.invalid.append(repr(error))
            return []
        return [sys.intern(loc.removeprefix(self.origin)) for loc in file.locs]

    def pages(self, crawl):
        """How often a crawl met each page. News repeats articles by design, so is left out."""
        pages = Counter()
        for path, digest in crawl.files.items():
            if path != "/sitemap.xml" and not path.startswith("/sitemap-news"):
                pages.update(self.listed(digest))
        return pages

    def validate_all(self):
        """Every sitemap fetched, in completed crawls or not. Returns how many different ones."""
        answers = self.record.answers
        digests = {answer.digest for answer in answers if answer.path != "/robots.txt"} - {None}
        for digest in digests:
            self.listed(digest)
        return len(digests)

    def lost_and_doubled(self, at_start, deleted):
        """Count over all crawls. A page counts as lost if it outlived the crawl that missed it."""
        lost = doubled = 0
        verdicts = {}
        for crawl in self.record.crawls:
            files = tuple(crawl.files.values())
            if files not in verdicts:
                pages = self.pages(crawl)
                verdicts[files] = at_start - pages.keys(), pages.total() - len(pages)
            missing, repeats = verdicts[files]
            lost += sum(deleted.get(path, crawl.ended) >= crawl.ended for path in missing)
            doubled += repeats
        return lost, doubled
