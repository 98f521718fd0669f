"""The staff page in headless Chromium, from the login on."""

from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import text_to_be_present_in_element
from selenium.webdriver.support.wait import WebDriverWait

from project.shop.models import Product
from tests.browser import NARROW, browser, resize, scrolls_sideways  # noqa: F401
from tests.project.expected import PRODUCTS


def test_look_up_a_url_and_mark_its_source_stale(live_server, seeded, admin_user, browser):  # noqa: F811
    def find(selector):
        return browser.find_element(By.CSS_SELECTOR, selector)

    def wait_for(selector, text):
        shows = text_to_be_present_in_element((By.CSS_SELECTOR, selector), text)
        WebDriverWait(browser, 30, 0.1, [WebDriverException]).until(shows, f"{selector}: {text}")

    browser.get(f"{live_server.url}/admin/")
    find("#id_username").send_keys("admin")
    find("#id_password").send_keys("password\n")
    wait_for("#content h1", "Site administration")
    find(".model-sitemap th a").click()
    wait_for("#source-products", "Not built")

    find("#lookup-url").send_keys(Product.objects.earliest("pk").get_absolute_url() + "\n")
    wait_for("#lookup-result", "Listed.")
    file = find("#lookup-result a").get_attribute("href")
    assert file == f"{live_server.url}/sitemap-products-1.xml"
    wait_for("#source-products", f"Fresh 1 of 1 {PRODUCTS}")
    find("#files-products summary").click()
    wait_for("#files-products", "sitemap-products-1.xml")

    find("#source-products button").click()
    wait_for(".messagelist", "marked stale")
    wait_for("#source-products", "Stale")

    assert find(".figure").value_of_css_property("text-align") == "right"  # The stylesheet loaded.
    resize(browser, NARROW)
    assert not scrolls_sideways(browser)
