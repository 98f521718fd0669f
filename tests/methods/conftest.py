import pytest

from tests.testapp.models import Book, Shelf
from tests.testapp.rows import NOON, add, upto

pytest.register_assert_rewrite("tests.methods.tools")


@pytest.fixture
def books(site):
    """Book n lies on shelf 2 if n is even, and has a spare shelf unless it is book 1."""
    add([1], Shelf, slug="top")
    add([2], Shelf, slug="low", parent_id=1)
    add(
        upto(6),
        Book,
        slug=lambda key: f"b{key}",
        shelf_id=lambda key: 2 - key % 2,
        spare_id=lambda key: None if key == 1 else 1,
        changed=lambda key: NOON.replace(day=key),
    )
