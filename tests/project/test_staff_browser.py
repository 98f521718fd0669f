"""The staff page in headless Chromium, from the login on."""

import pytest
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from project.shop.models import Product
from sitemaps_app.staff import steps
from tests.browser import NARROW, browser, resize, scrolls_sideways  # noqa: F401
from tests.project.expected import PRODUCTS

OUT_OF_SIGHT = """
return [...document.querySelectorAll(".sitemaps :is(button, input, dd, li)")]
  .filter(element => element.getBoundingClientRect().right > innerWidth).length
"""


@pytest.mark.usefixtures("large")
def test_an_editor_on_a_phone(live_server, seeded, admin_user, browser, monkeypatch, log):  # noqa: F811
    def find(selector):
        return browser.find_element(By.CSS_SELECTOR, selector)

    def wait_for(selector, text):
        WebDriverWait(browser, 30, 0.1, [WebDriverException]).until(
            lambda _: text in " ".join(find(selector).text.split()), f"{selector}: {text}"
        )

    def look_up(url, answer):
        find("#lookup-url").clear()
        find("#lookup-url").send_keys(f"{url}\n")
        wait_for("#lookup-result", answer)

    resize(browser, NARROW)
    browser.get(f"{live_server.url}/admin/")
    find("#id_username").send_keys("admin")
    find("#id_password").send_keys("password\n")
    wait_for("#content h1", "Site administration")
    find(".model-sitemap th a").click()
    wait_for("#source-products", "Not built yet")
    find("#sitemap-total button").click()
    wait_for("#source-products", f"Up to date Pages {PRODUCTS} Problems 0")

    kept, withdrawn, broken = Product.objects.order_by("pk")[:3]
    Product.objects.filter(pk=withdrawn.pk).update(live=False)
    Product.objects.filter(pk=broken.pk).update(slug="no slug")
    monkeypatch.setattr(steps, "SECONDS", 0)  # So the browser has to take several steps.
    find("#source-products button").click()
    wait_for("#source-products", f"Up to date Pages {PRODUCTS - 2} Problems 1")
    wait_for(".messagelist", "Finished building products.")
    assert find(".source").get_attribute("id") == "source-products"  # What needs a look is first.
    change_page = find("#source-products .problems a").get_attribute("href")
    assert change_page == f"{live_server.url}/admin/shop/product/{broken.pk}/change/"

    look_up(kept.get_absolute_url(), "Listed.")
    look_up(withdrawn.get_absolute_url(), f"Product {withdrawn.pk}. “products” is set up to")
    look_up("/", f"redirects visitors to {live_server.url}/en/, which is listed")
    find("#files-products summary").click()
    wait_for("#files-products", "sitemap-products-1.xml")
    assert find(".source").value_of_css_property("display") == "grid"  # The stylesheet loaded.
    assert not scrolls_sideways(browser)
    assert browser.execute_script(OUT_OF_SIGHT) == 0
