"""For Wagtail's pages. Nothing outside this package imports Wagtail."""

from .source import PageSource

__all__ = ["PageSource"]
