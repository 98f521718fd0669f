"""The example site, as crawlers and visitors meet it. `crawler` validates every file it reads."""

from collections import Counter
from datetime import date, timedelta

import pytest
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone
from lxml import html
from usp.tree import sitemap_tree_for_homepage

from project.shop.factories import ArticleFactory, ProductFactory
from project.shop.models import Article
from tests import crawler
from tests.crawler import ORIGIN
from tests.project.expected import PRODUCTS, expected_paths


def test_checks_are_clean():
    call_command("check", fail_level="DEBUG")


def test_migrations_match_the_models():
    call_command("makemigrations", "shop", check=True, dry_run=True, verbosity=0)


def test_lists_every_page_once_and_fresh_articles_again_as_news(seeded):
    items = crawler.crawl()
    pages = Counter(item.loc for item in items if not item.news)
    assert pages == Counter(ORIGIN + path for path in expected_paths())
    news = {item.loc for item in items if item.news}
    assert ORIGIN + Article.objects.latest("published_at").get_absolute_url() in news
    assert news < set(pages)


def test_every_listed_page_answers_and_calls_itself_canonical(seeded):
    items = crawler.crawl()
    assert len(items) > PRODUCTS
    for item in items:
        response = crawler.get(item.loc)
        assert response.status_code == 200, item.loc
        page = html.fromstring(response.content)
        assert page.xpath("//link[@rel='canonical']/@href") == [item.loc]
        if item.alternates:
            assert item.alternates[page.get("lang")] == item.loc


def test_every_image_and_video_can_be_fetched(seeded):
    items = crawler.crawl()
    images = [url for item in items for url in item.images]
    videos = [video for item in items for video in item.videos]
    assert (len(images), len(videos)) == (PRODUCTS, 3)
    types = dict.fromkeys(images + [video["thumbnail_loc"] for video in videos], "image/svg+xml")
    types |= {video["content_loc"]: "video/webm" for video in videos}
    for url, content_type in types.items():
        response = crawler.get(url)
        assert (response.status_code, response["Content-Type"]) == (200, content_type), url
        assert response.getvalue()


@pytest.mark.parametrize("source", ["pages", "categories", "articles", "legal"])
def test_translations_link_to_each_other(seeded, source):
    url = f"/sitemap-{source}.xml"
    items = crawler.crawl(url) if source == "categories" else crawler.section(url).items
    links = {item.loc: item.alternates for item in items}
    assert {"en", "de", "fr"} <= {code for alternates in links.values() for code in alternates}
    for loc, alternates in links.items():
        assert loc in alternates.values()
        assert all(links[url] == alternates for url in alternates.values())


def test_a_withdrawn_product_leaves_the_site_and_the_sitemap(django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        kept, withdrawn = ProductFactory.create_batch(2)
    url = ORIGIN + withdrawn.get_absolute_url()
    assert url in crawler.listed()
    with django_capture_on_commit_callbacks(execute=True):
        withdrawn.live = False
        withdrawn.save()
    assert crawler.get(url).status_code == 404
    assert crawler.section("/sitemap-products.xml").locs == [ORIGIN + kept.get_absolute_url()]


def test_a_scheduled_article_is_listed_once_it_is_due(later):
    ArticleFactory(day=date(2024, 5, 1))
    article = ArticleFactory(published_at=timezone.now() + timedelta(seconds=5))
    url = ORIGIN + article.get_absolute_url()
    assert url not in crawler.section("/sitemap-articles.xml").locs
    later(seconds=5)
    assert url in crawler.section("/sitemap-articles.xml").locs


def test_the_layout_shows_the_language_and_the_login(client, django_user_model):
    assert "Anmelden" in client.get("/de/").text
    client.force_login(django_user_model.objects.create_user("staff-account"))
    page = client.get("/fr/").text
    assert "Mentions légales" in page
    assert "staff-account" in page
    assert "Connexion" not in page


@pytest.mark.parametrize("model", ["article", "category", "film", "product"])
def test_the_admin_lists_the_rows(seeded, admin_client, model):
    response = admin_client.get(reverse(f"admin:shop_{model}_changelist"))
    assert response.context["cl"].result_count > 0


def test_another_parser_finds_every_page_from_the_home_page(live_server, seeded):
    tree = sitemap_tree_for_homepage(f"{live_server.url}/")
    found = {page.url for page in tree.all_pages()}
    assert found == {live_server.url + path for path in expected_paths()}
