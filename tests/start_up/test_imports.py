"""Start-up does no work that the first build could do. `make bench` measures what is left."""

import json
import subprocess
import sys

from tests.examples import ROOT

SET_UP = """
import ast, json, sys, django

parsed, parse = [], ast.parse
ast.parse = lambda text, *args, **kwargs: parsed.append(str(text)) or parse(text, *args, **kwargs)
django.setup()
print(json.dumps([parsed, list(sys.modules)]))
"""


def test_the_example_site_starts_without_parsing_a_method_or_importing_a_tool(monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "project.settings")
    parsed, modules = json.loads(subprocess.check_output([sys.executable, "-c", SET_UP], cwd=ROOT))
    assert "project.sitemaps" in modules
    assert not [text for text in parsed if "get_absolute_url" in text]
    late = {"django.test", "langcodes", "tqdm", "urllib3"}
    late |= {f"sitemaps_app.{name}" for name in ("audit", "cache.store", "export", "views")}
    assert not late & set(modules)
