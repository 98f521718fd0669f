import pytest
from django.db import connection

from tests.methods.tools import both_ways
from tests.testapp.models import Brand, Shoe
from tests.testapp.rows import add, upto


@pytest.mark.skipif(connection.vendor == "postgresql", reason="its collations compare bytes")
def test_a_foreign_key_that_is_spelled_otherwise_than_its_target():
    Brand.objects.create(slug="shoes")
    # Past the first rows, which are compared with what the method gives.
    add(upto(5), Shoe, brand_id=lambda key: "Shoes" if key == 5 else "shoes")
    xml, _ = both_ways(Shoe, "shoe")
    assert "/shoes/5/" in xml
