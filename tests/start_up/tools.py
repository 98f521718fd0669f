from textwrap import dedent

SOURCE = """
from sitemaps_app import Source, register

@register
class {name}(Source):
    def items(self):
        return ["/{name}/"]
"""


def warned(code, words, fill=""):
    """Keywords for `run_site`, whose site must then give this warning and no other of the app's."""
    check = f"""
from django.core.checks import run_checks

[warning] = run_checks(tags=["sitemaps_app"])
assert warning.id == "sitemaps_app.{code}" and {words!r} in str(warning), warning
"""
    return {
        "fill": check + dedent(fill),
        "SILENCED_SYSTEM_CHECKS": [f"sitemaps_app.{code}"],
        "LOGGING": {"version": 1, "loggers": {"sitemaps_app": {"level": "CRITICAL"}}},
    }
