"""Which of a model's fields a source never reads, so that a save of only those changes nothing."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from django.core.exceptions import EmptyResultSet, FieldError
from django.db.models import Model

from ..rows.columns import Annotated
from ..rows.querysets import can_annotate
from .lister import Lister
from .problems import Problems
from .reading import Attributes


def unread_fields(lister: Lister, model: type[Model], statements: list[str]) -> set[str]:
    """In doubt, none. `statements` are those that ran as the source was opened."""
    # The title counts even where this file has none, so that all of the source's files agree.
    titles = Attributes(lister.source, lister.kind, ["title"], Problems())
    queryset, selection = lister.rows.queryset, lister.selection
    if queryset is None or not can_annotate(queryset) or lister.kind.calls_unseen(lister.source):
        return set()
    titles.read_methods(queryset)
    if selection.items or titles.selection().items:
        return set()
    expressions = {**selection.expressions, **titles.selection().expressions}
    try:
        # Column names are sought in the SQL itself, which holds any raw parts and subqueries too.
        query = Annotated(queryset, replace(selection, expressions=expressions, lists=set()))
        sql = " ".join([query.queryset.query.get_compiler(queryset.db).as_sql()[0], *statements])
    except (EmptyResultSet, FieldError):
        return set()
    fields: Any = model._meta.concrete_fields
    # A name's start is enough, as a translation package turns "slug" into "slug_de".
    read = [
        each for each in fields if re.search(rf"\b{re.escape(each.column)}", sql, re.IGNORECASE)
    ]
    if any(each.generated for each in read) or re.search(r"(?i)(\.|select\s+)\*", sql):
        return set()
    return {name for each in fields if each not in read for name in (each.name, each.attname)}
