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


def test_a_database_that_was_edited_is_left_alone(tmp_path):
    seed(5)
    Product.objects.filter(number=2).delete()
    Product.objects.filter(number=3).update(number=99)
    edited = everything(tmp_path)
    assert "none were added" in seed(8)
    assert everything(tmp_path) == edited


@pytest.mark.parametrize("time_of_day", [(0, 0, 1), (23, 59, 59)])
def test_there_is_news_whenever_it_runs(time_machine, time_of_day):
    time_machine.move_to(datetime(2031, 3, 10, *time_of_day, tzinfo=UTC), tick=False)
    seed(0)
    news = crawler.section("/sitemap-news.xml").items
    assert {item.news["publication_date"][:10] for item in news} == {"2031-03-09", "2031-03-10"}


def test_refuses_a_negative_count():
    with pytest.raises(CommandError, match="--products must be 0 or more"):
        seed(-1)
