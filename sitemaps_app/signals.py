from django.dispatch import Signal

__all__ = ["sitemap_built", "sitemap_changed"]

# Sent after a commit, once for each source that went stale. `sender` is the source's class,
# `name` its name, and `pks` the changed rows' keys as a frozenset, or None if any may have changed.
sitemap_changed = Signal()

# Sent after each build of an XML file, with the source's `name` (None for the index), the file's
# `url`, `entries` and `size` in bytes, the build's `seconds`, and `error`: None or the exception.
sitemap_built = Signal()
