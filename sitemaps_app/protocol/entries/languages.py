"""Language codes as Django, hreflang and Google News each spell them."""

import re
from functools import lru_cache
from typing import Any

from .text import quoted

X_DEFAULT = "x-default"
_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}")
_RESERVED_REGIONS = re.compile(r"UK|EU|EZ|UN|AA|ZZ|Q[M-Z]|X[A-JL-Z]")


def normalize_code(value: object) -> str:
    return str(value).strip().lower().replace("_", "-")


def code_of(language: Any) -> Any:
    """`languages` may be given as LANGUAGES is, in pairs of code and name."""
    return language[0] if isinstance(language, tuple | list) and language else language


def clean_language(value: object) -> str:
    """The code as Django activates it."""
    if not _CODE.fullmatch(code := normalize_code(value)):
        raise ValueError(f"{quoted(value)} is not a language code such as 'de' or 'pt-br'")
    return code


def clean_hreflang(value: object) -> str:
    return _hreflang(clean_language(value))


def clean_link_code(value: object) -> str:
    return X_DEFAULT if normalize_code(value) == X_DEFAULT else clean_hreflang(value)


@lru_cache(maxsize=512)
def _hreflang(code: str) -> str:
    import langcodes  # Slow to load, and most sites never need it.

    def usable(tag: str) -> str | None:
        parsed = langcodes.Language.get(tag, normalize=False)
        parts = [parsed.language or "", parsed.script, parsed.territory]
        usual = "-".join(filter(None, parts))
        region = parsed.territory or "US"
        known = parsed.is_valid() and region.isalpha() and not _RESERVED_REGIONS.fullmatch(region)
        whole = usual.lower() == tag.lower()
        return usual if known and whole and len(parsed.language or "") == 2 else None

    try:
        if usual := usable(code):
            return usual
        guess = usable(langcodes.standardize_tag(code)) or usable(code.partition("-")[0])
    except ValueError:
        guess = None
    raise ValueError(
        f"Google cannot use {code!r} as hreflang, which takes a two-letter language, then an "
        "optional script and country" + (f"; did you mean {guess!r}?" if guess else "")
    )


def clean_news_language(value: object) -> str:
    language, *rest = clean_language(value).split("-")
    if language != "zh":
        return language
    traditional = "hans" not in rest and not {"hant", "tw", "hk", "mo"}.isdisjoint(rest)
    return "zh-tw" if traditional else "zh-cn"


def closest_link(code: str, links: dict[str, str]) -> str | None:
    """The link for a language: `en-us` finds `en`, and failing that, `en` finds `en-US`."""
    by_code = {hreflang.lower(): url for hreflang, url in links.items()}
    wider = code = normalize_code(code)
    while wider:
        if wider in by_code:
            return by_code[wider]
        wider = wider.rpartition("-")[0]
    return next((url for other, url in by_code.items() if other.startswith(f"{code}-")), None)
