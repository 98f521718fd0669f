"""Read the baseline of `--against`: the sitemaps as they were, from files or from URLs.

`walk` goes from each given value through its indexes. It reads a file with `download`, and gets its
URLs from `parsing`. `pages` keeps those URLs, and decides which origin would list each of them now.
"""

from .errors import BaselineError
from .pages import Baseline, OldPage

__all__ = ["Baseline", "BaselineError", "OldPage"]
