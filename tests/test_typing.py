"""Users' subclasses pass strict mypy in every attribute form."""

import subprocess
import sys

import pytest

from tests.examples import ROOT

CONFIG = """
[mypy]
strict = True
follow_imports = silent
"""
HEAD = """
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db import models
from django.db.models import F, Max, QuerySet, Value
from django.db.models.fields.files import FieldFile
from django.db.models.functions import Coalesce
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy

from sitemaps_app import Entry, ModelSource, NewsSource, Route, Source, Video, invalidate, register

class Product(models.Model):
    objects: models.Manager["Product"]

VIDEO = Video(
    thumbnail_loc="/t.jpg", title=gettext_lazy("T"), description="D", content_loc="/v.mp4",
    duration=timedelta(1), tags=["a"], allow_countries=["DE"], family_friendly=True, rating=4.5,
)

register(Product)
register(Product, name="more", lastmod="updated_at", priority=lambda product: 0.5)
invalidate(Product, pks=[1])
invalidate("more")

@register
class Pages(Source):
    def items(self) -> list[str]:
        return [self.origin.url, self.origin.host]

    def location(self, item: str) -> str:
        return item

@register(Product, name="products")
class Products(ModelSource[Product]):
    limit = 100
    timeout = 60
    i18n = True
    watch = False
    depends_on = [Product]

    def items(self) -> QuerySet[Product]:
        return super().items().filter(pk=1)

    def entries(self, product: Product) -> Iterator[Entry]:
        yield Entry(reverse_lazy("a"), lastmod=date.today(), images=["/a.jpg"], videos=VIDEO)

class Values(ModelSource[Product]):
    depends_on = (Product,)

    def items(self) -> QuerySet[Product, dict[str, Any]]:
        return Product.objects.values("pk")

decorated: type[Products] = Products
plain: type[Pages] = Pages
Products.no_such_attribute  # type: ignore[attr-defined]
Entry("/a/", lastmodd=None)  # type: ignore[call-arg]
"""
# For each attribute: the values it may be given, and what a method may return.
FORMS = {
    "location": (['"url"', 'Route("a", args=[F("pk"), 1], kwargs={"b": F("b")})'], "str | None"),
    "lastmod": (['"updated"', "date.today()", 'Max("a")', 'Coalesce("a", "b")'], "datetime | None"),
    "changefreq": (['"daily"', 'Value("daily")'], "str"),
    "priority": (["0.5", "1", 'Decimal("0.5")'], "float"),
    "title": (['"name"'], "str"),
    "images": (['"photo"', '["a", "b"]'], "list[FieldFile]"),
    "videos": (["VIDEO", "[VIDEO]"], "Iterator[Video]"),
    "languages": (['["en"]', '("en", "de")'], "list[str]"),
    "language": (['"en"'], "str"),
    "translation_key": (['"group"'], "int | None"),
    "alternate_urls": (['{"de": "/de/"}'], "dict[str, str]"),
    "x_default": (["True", '"en"'], "str | bool"),
    "publication_name": (['"Daily"', 'gettext_lazy("Daily")'], "str"),
    "publication_date": (['"published"'], "datetime"),
}


def subclasses():
    for name, (values, returned) in FORMS.items():
        bodies = [f"{name} = {value}" for value in [*values, 'F("a")']]
        bodies.append(
            f"def {name}(self, product: Product) -> {returned}: raise NotImplementedError"
        )
        base = "NewsSource" if name.startswith("publication") else "ModelSource"
        for number, body in enumerate(bodies):
            yield f"class {name}_{number}({base}[Product]):\n    {body}\n"
        yield f"class {name}_unsubscripted({base}):\n    {bodies[0]}\n"


@pytest.mark.slow
def test_every_form_passes_mypy(tmp_path):
    (tmp_path / "mypy.ini").write_text(CONFIG)
    (tmp_path / "declared.py").write_text("\n".join([HEAD, *subclasses()]))
    options = ["--config-file", tmp_path / "mypy.ini", "--cache-dir", ROOT / ".mypy_cache/users"]
    result = subprocess.run(
        [sys.executable, "-m", "mypy", *options, tmp_path / "declared.py"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
