from django.dispatch import Signal

__all__ = ["sitemap_changed"]

# Sent after a commit, once for each source that went stale. `sender` is the source's class,
# `name` its name, and `pks` the changed rows' keys as a frozenset, or None if any may have changed.
sitemap_changed = Signal()
