"""Short ways to declare a source."""

from sitemaps_app import Source, register


def register_list(*items, name="list", **attributes):
    """Register a plain source of these items."""
    declared = type("List", (Source,), {"items": lambda self: items})
    register(declared, name=name, **attributes)
