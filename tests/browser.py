"""Headless Chromium, for tests that import the `browser` fixture. Nothing is ever downloaded."""

import os
from contextlib import contextmanager
from shutil import which

import pytest
from selenium import webdriver

WIDE, NARROW = 1100, 360
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    # The browser has no business with any server but the test's.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = which("chromium")
    for flag in FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root without it.
    # Given the driver's path, Selenium does not look for one to download.
    with webdriver.Chrome(options, webdriver.ChromeService(which("chromedriver"))) as driver:
        driver.set_page_load_timeout(60)
        resize(driver, WIDE)
        yield driver


@pytest.fixture
def browser():
    if not (which("chromium") and which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH (Debian: chromium, chromium-driver)")
    with chromium() as driver:
        yield driver


def resize(browser, width, height=800):
    """Set the viewport, as a window cannot be made as narrow as a phone."""
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def scrolls_sideways(browser):
    return browser.execute_script(
        "const root = document.scrollingElement || document.documentElement;"
        "return root.scrollWidth > root.clientWidth"
    )
