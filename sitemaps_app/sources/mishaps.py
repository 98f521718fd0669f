"""What went wrong at start-up without stopping it. A system check reports each."""

from .kinds import CheckResult

mishaps: dict[str, CheckResult] = {}  # By the dotted name of the module or class at fault.
# Those of them whose sources are missing, with the error.
unread: dict[str, str] = {}


class SourcesMissing(Exception):  # noqa: N818
    pass


def require_every_source() -> None:
    """Without some of them, an index or an export would say that their pages are gone."""
    for name, error in unread.items():
        raise SourcesMissing(
            f"The sources of {name} are missing, as a query failed at start-up ({error}). "
            "Restart once the database is ready, and move the query into items()."
        )
