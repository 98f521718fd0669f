"""Cap the origins that requests can bring into the cache."""

import random

from django.conf import settings

from .cache import Cache
from .conf import setting
from .origins import Origin, listed_origins
from .store import DAY
from .tokens import PREFIX

SEATS = 32
SEATS_WITH_CALLABLE = 1024  # A site that picks origins itself may have a tenant for each.
_TRIES = 8


def has_seat(origin: Origin, index_url: str, cache: Cache) -> bool:
    """Whether the origin's files may be stored. Those of any other are built for each request."""
    if origin in listed_origins() or origin.host in map(str.lower, settings.ALLOWED_HOSTS):
        return True
    seats = SEATS_WITH_CALLABLE if callable(setting("SITEMAPS_BASE_URL")) else SEATS
    keys = [f"{PREFIX}:seat:{n}" for n in random.Random(index_url).sample(range(seats), _TRIES)]
    taken = cache.get_many(keys)
    return index_url in taken.values() or any(
        cache.get_or_add(key, index_url, DAY) == index_url for key in keys if key not in taken
    )
