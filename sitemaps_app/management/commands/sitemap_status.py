from typing import Any

from ...formats.values import one_line
from ...submit.calls import SubmitError
from ...submit.search_console import SearchConsole
from ..base import ServiceCommand

HEADINGS = ("File", "Last read (UTC)", "Pending", "Errors", "Warnings", "Entries")


class Command(ServiceCommand):
    help = "Print what Google Search Console reports for each sitemap file. Fails on errors."

    def handle(self, *args: Any, **options: Any) -> None:
        indexes = self.indexes(options)
        console = SearchConsole(self.endpoint(options), read_only=True)
        for url, named in indexes.items():
            try:
                self._report(console, named or console.find_property(url), url)
            except SubmitError as error:
                self.errors.append(str(error))

    def _report(self, console: SearchConsole, site: str, index: str) -> None:
        files = _own_files(console, site, index)
        if not files:
            raise SubmitError(f"{site} does not know {index}. Run: manage.py sitemap_submit google")

        table = [HEADINGS, *(tuple(map(one_line, _row(file))) for file in files.values())]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        self.say(f"Property {site}")
        for row in table:
            self.say("  ".join(map(str.ljust, row, widths)).rstrip())
        faulty = [one_line(path) for path, file in files.items() if int(file.get("errors", 0))]
        if faulty:
            raise SubmitError(
                f"Google reports errors in {', '.join(faulty)}. Its API gives only their number: "
                "Search Console's Sitemaps page describes them."
            )


def _own_files(console: SearchConsole, site: str, index: str) -> dict[str, dict[str, Any]]:
    """Return what Google knows of the index and of its files, by URL, with the index first."""
    # The property may hold other sites' files too, and a source's own may be submitted apart.
    own = f"{index.removesuffix('.xml')}-"
    files = {}
    for file in sorted(console.sitemaps(site), key=lambda file: file["path"] != index):
        if file["path"] == index or file["path"].startswith(own):
            listed = console.sitemaps(site, file["path"]) if file.get("isSitemapsIndex") else []
            files.update({each["path"]: each for each in [file, *listed]})
    return files


def _row(file: dict[str, Any]) -> tuple[str, ...]:
    """Return a file's cells. The API gives numbers as strings, and may omit an empty field."""
    counts = (
        f"{int(content.get('submitted', 0)):,} {content.get('type', '').lower()}"
        for content in file.get("contents", ())
    )
    return (
        file["path"],
        file.get("lastDownloaded", "never")[:16].replace("T", " "),
        "yes" if file.get("isPending") else "no",
        file.get("errors", "0"),
        file.get("warnings", "0"),
        ", ".join(counts),
    )
