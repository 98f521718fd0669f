import os
import time
from operator import methodcaller
from pathlib import Path

from django.db.models import F

from sitemaps_app import Route, register

from .models import Product


def stalling(product):
    """Hang at the row that the file FARM_STALL names, and say which process hangs."""
    order = Path(os.environ["FARM_STALL"])
    if order.exists() and order.read_text() == product.slug:
        order.write_text(str(os.getpid()))
        order.rename(order.with_suffix(".pid"))
        time.sleep(int(os.environ.get("FARM_STALL_SECONDS", "60")))
    return product.get_absolute_url()


LOCATIONS = {
    "route": {"location": Route("product", kwargs={"slug": F("slug")})},
    "method": {"location": methodcaller("get_absolute_url")},
    "stalling": {"location": stalling},
}

register(
    Product,
    name="products",
    lastmod="updated_at",
    limit=int(os.environ["FARM_LIMIT"]),
    **LOCATIONS[os.environ["FARM_LOCATION"]],
)
