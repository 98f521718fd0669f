from urllib.parse import urljoin

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import url_contains
from selenium.webdriver.support.wait import WebDriverWait

from sitemaps_app import Entry
from tests.browser import NARROW, browser, resize, scrolls_sideways  # noqa: F401
from tests.crawler import fetch, get
from tests.declare import register_list
from tests.formats.readers import video
from tests.testapp.rows import NOON

XML_FILES = ["/sitemap.xml", "/sitemap-list.xml", "/sitemap-list-1.xml"]
BOXES = """
return [...document.documentElement.children].map(row => row.getBoundingClientRect().toJSON())
"""
SHOWN = """
const notice = document.querySelector("url:nth-child(1001)");
return [
  [...document.querySelectorAll("loc")].filter(loc => loc.checkVisibility()).length,
  notice.getBoundingClientRect().bottom < innerHeight,
  getComputedStyle(notice, "::before").content,
]
"""
POINTER = "return getComputedStyle(document.documentElement, '::after').content"
HREFLANG = """
const link = document.querySelector("[hreflang=de]");
return ["::before", "::after"].map(part => getComputedStyle(link, part).content)
"""


@pytest.mark.parametrize("url", XML_FILES)
def test_every_xml_file_names_a_stylesheet_that_the_app_serves(url):
    register_list("/a/")
    instruction = fetch(url).root.getprevious()
    assert (instruction.target, instruction.get("type")) == ("xml-stylesheet", "text/css")
    response = get(urljoin(url, instruction.get("href")))
    assert (response.status_code, response["Content-Type"]) == (200, "text/css; charset=utf-8")
    assert "public" in response["Cache-Control"]


def test_a_phone_shows_every_file_as_a_list_that_fits(browser, live_server, settings):  # noqa: F811
    settings.SITEMAPS_BASE_URL = live_server.url
    long = "x" * 200
    alternates = {"en": f"/{long}/", "de": "/de/"}
    entry = Entry(f"/{long}/", title=long, images=f"/{long}.jpg", alternate_urls=alternates)
    register_list(entry, "/b/", "/c/", limit=2, lastmod=NOON, videos=video(), feed_title=long)
    resize(browser, NARROW)
    for url in ["/sitemap.html", "/sitemap-list-1.html", *XML_FILES]:
        browser.get(live_server.url + url)
        assert not scrolls_sideways(browser), url
        if url in XML_FILES:
            first, second = browser.execute_script(BOXES)
            assert 0 < first["top"] < first["bottom"] <= second["top"], url
    assert browser.execute_script(HREFLANG) == ['"de"', f'"{live_server.url}/de/"']


def test_a_long_list_in_a_browser(browser, live_server, settings):  # noqa: F811
    settings.SITEMAPS_BASE_URL = live_server.url
    register_list(*(f"/p/{n}/" for n in range(5_000)))
    resize(browser, NARROW)
    browser.get(f"{live_server.url}/sitemap-list.xml")
    shown, is_notice_in_sight, notice = browser.execute_script(SHOWN)
    assert (shown, is_notice_in_sight) == (1_000, True)
    assert "Only the first 1,000 entries" in notice
    assert "change .xml to .txt" in notice
    assert len(get("/sitemap-list.txt").text.splitlines()) == 5_000
    browser.get(f"{live_server.url}/sitemap.xml")
    assert "/sitemap.html" in browser.execute_script(POINTER)

    browser.get(f"{live_server.url}/sitemap-list.html")
    assert not scrolls_sideways(browser)
    browser.find_element(By.NAME, "page").send_keys("7\n")
    WebDriverWait(browser, 30).until(url_contains("?page=7"))
    assert browser.find_element(By.CSS_SELECTOR, "li a").text == f"{live_server.url}/p/3000/"
