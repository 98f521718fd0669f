"""Name languages and groups for people to read."""

from __future__ import annotations

from django.utils.text import capfirst
from django.utils.translation import get_language_info

from ..formats.values import clean_text, normalize_code
from ..sources.base import Source, split_expression
from ..sources.registry import Group


def language_name(code: str) -> str:
    """Return a language's name in that language, so that its readers find it."""
    normal = normalize_code(code)
    try:
        known = get_language_info(normal)
    except KeyError:
        return code
    name = capfirst(known["name_local"])
    return name if known["code"] == normal else f"{name} ({code})"


def group_label(source: Source, group: Group) -> str:
    """Return the value of `split_by` that a group's rows have, or "" if they have none."""
    value = clean_text(group.value or "")
    expression = split_expression(source)
    is_language = expression is None or expression == source.language
    return language_name(value) if value and is_language else value
