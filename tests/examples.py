"""Run the very examples that the docs show."""

import re
import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parent.parent
FENCE_OR_HEADING = re.compile(r"^```(\w*)\n(.*?)^```$|^#+ ([^\n]+)", re.MULTILINE | re.DOTALL)


def blocks(page, heading=None, language="python"):
    """The code blocks of a page such as "docs/media.md": all, or those right under a heading."""
    found, current = [], None
    for kind, code, title in FENCE_OR_HEADING.findall((ROOT / page).read_text(encoding="utf-8")):
        if title:
            current = title
        elif kind == language and heading in (None, current):
            found.append(code)
    assert found, f"{page} has no {language} block under {heading!r}"
    return found


def run(page, heading=None, **models):
    """Run those blocks as one sitemaps.py, whose `from .models import ...` finds the keywords."""
    stand_in = ModuleType("example.models")
    vars(stand_in).update(models)
    namespace = {"__name__": "example.sitemaps", "__package__": "example"}
    sys.modules.update({"example": ModuleType("example"), "example.models": stand_in})
    try:
        for code in blocks(page, heading):
            exec(compile(code, page, "exec"), namespace)
    finally:
        del sys.modules["example"], sys.modules["example.models"]
    return namespace
