from datetime import UTC, datetime
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from project.shop.models import Article, Category, Film, Product
from tests import crawler


def seed(products):
    out = StringIO()
    call_command("seed", f"--products={products}", stdout=out)
    return out.getvalue()


def everything(media):
    rows = [list(m.objects.order_by("pk").values()) for m in (Article, Category, Film, Product)]
    return rows, sorted(media.rglob("*"))


def test_a_second_run_changes_nothing(later, tmp_path):
    assert "20 products" in seed(20)
    first = everything(tmp_path)
    assert "20 products" in seed(20)
    assert everything(tmp_path) == first


def test_adds_only_the_missing_products():
    seed(5)
    Product.objects.filter(number=2).delete()
    Product.objects.filter(number=3).update(name="Renamed")
    seed(8)
    assert sorted(Product.objects.values_list("number", flat=True)) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert Product.objects.get(number=3).name == "Renamed"


def test_new_products_reach_a_cached_sitemap(django_capture_on_commit_callbacks):
    for count in (3, 7):
        with django_capture_on_commit_callbacks(execute=True):
            seed(count)
        assert len([url for url in crawler.listed() if "/products/" in url]) == count


@pytest.mark.parametrize("time_of_day", [(0, 0, 1), (23, 59, 59)])
def test_there_is_news_whenever_it_runs(time_machine, time_of_day):
    for month in (3, 9):
        time_machine.move_to(datetime(2031, month, 10, *time_of_day, tzinfo=UTC), tick=False)
        seed(0)
        news = crawler.section("/sitemap-news.xml").items
        days = {item.news["publication_date"][:10] for item in news}
        assert days == {f"2031-0{month}-09", f"2031-0{month}-10"}


def test_refuses_a_negative_count():
    with pytest.raises(CommandError, match="--products must be 0 or more"):
        seed(-1)
