import pytest

from sitemaps_app import Source, register
from tests.crawler import ORIGIN, get, listed, parts, sections
from tests.testapp.models import CompositeKey, TextKey
from tests.testapp.rows import add, upto, urls


@pytest.mark.parametrize("kind", [list, tuple, iter, dict.fromkeys], ids=lambda f: f.__name__)
@pytest.mark.parametrize(("count", "sizes"), [(0, []), (1, [1]), (4, [2, 2]), (5, [2, 2, 1])])
def test_any_iterable_is_cut_by_position(kind, count, sizes):
    @register
    class Paths(Source):
        limit = 2

        def items(self):
            return kind(f"/p/{n}/" for n in upto(count))

    assert parts() == [f"paths-{n}" for n in upto(len(sizes))]
    assert [len(file.locs) for file in sections()] == sizes
    assert listed() == urls(upto(count))
    assert get(f"/sitemap-paths-{len(sizes) + 1}.xml").status_code == 404


SIZES = pytest.mark.parametrize(("count", "limit"), [(8, 5), (2000, 4000)], ids=["few", "batches"])


@SIZES
def test_text_keys(count, limit):
    keys = [f"{letter}{n}" for n in range(count) for letter in "zBa"]
    add(keys, TextKey)
    register(TextKey, limit=limit)
    assert sorted(listed()) == sorted(urls(keys))


@SIZES
def test_composite_keys(count, limit):
    keys = [(shelf, slot) for slot in range(count) for shelf in range(3)]
    CompositeKey.objects.bulk_create(CompositeKey(shelf=a, slot=b) for a, b in keys)
    register(CompositeKey, limit=limit)
    assert sorted(listed()) == sorted(urls(f"{a}-{b}" for a, b in keys))


def test_a_part_that_names_keys_is_not_found():
    add(["a"], TextKey)
    register(TextKey)
    assert listed() == [f"{ORIGIN}/p/a/"]
    assert get("/sitemap-textkey-x00toxff.xml").status_code == 404
    assert get("/sitemap-textkey-n9to0.xml").status_code == 404
