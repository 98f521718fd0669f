"""The sitemap for people, in the example site's own layout."""

from django.test import Client
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import url_to_be
from selenium.webdriver.support.wait import WebDriverWait

from project.shop.models import Product
from tests.browser import NARROW, browser, resize, scrolls_sideways  # noqa: F401
from tests.crawler import ORIGIN
from tests.formats.readers import HtmlPage, browse
from tests.project.expected import expected_paths


def test_a_visitor_follows_links_to_a_product(live_server, seeded, browser):  # noqa: F811
    product = Product.objects.filter(live=True).earliest("pk")
    resize(browser, NARROW)
    browser.get(f"{live_server.url}/sitemap.html")
    for text, path in [
        ("Products", "/sitemap-products.html"),
        (product.name, f"/products/{product.slug}/"),
    ]:
        assert not scrolls_sideways(browser)
        browser.find_element(By.TAG_NAME, "main").find_element(By.LINK_TEXT, text).click()
        WebDriverWait(browser, 30).until(url_to_be(live_server.url + path))
        assert browser.find_element(By.TAG_NAME, "h1").text == text


def test_every_page_can_be_reached(seeded):
    assert set(browse()) == {ORIGIN + path for path in expected_paths()}


def test_the_pages_have_titles_and_languages(seeded):
    legal = ["Legal notice English", "Impressum Deutsch", "Mentions légales Français"]
    assert HtmlPage("/sitemap-legal.html").texts("//main//li") == legal
    assert "Keramik für jeden Tag Deutsch" in HtmlPage("/sitemap-pages.html").texts("//main//li")
    assert "Français" in HtmlPage("/sitemap-articles.html").texts("//main//li//bdi")
    assert "Deutsch" in HtmlPage("/sitemap-news.html").texts("//main//li//bdi")


def test_the_layout_is_each_visitors_own_and_the_links_are_not(seeded, admin_user):
    client = Client()
    client.force_login(admin_user)
    staff = HtmlPage("/sitemap-categories.html", client=client, accept_language="fr")
    guest = HtmlPage("/sitemap-categories.html")
    assert (staff.root.get("lang"), guest.root.get("lang")) == ("fr", "en")
    assert admin_user.username in staff.texts("//header//a")
    assert admin_user.username not in guest.texts("//header//a")
    assert "Plan du site" in staff.texts("//main//a")
    assert guest.locs
    assert (staff.locs, staff.titles) == (guest.locs, guest.titles)
