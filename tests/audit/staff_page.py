"""Open and read the staff page."""

import pytest
from django.contrib.auth.models import User
from django.test import Client
from lxml import html

PAGE = "/admin/sitemaps_app/sitemap/"


@pytest.fixture
def staff():
    """A member of staff with no permissions."""
    client = Client(enforce_csrf_checks=True)
    client.force_login(User.objects.create(username="staff", is_staff=True))
    return client


def opened(client, url=PAGE, **query):
    response = client.get(url, query or None)
    assert response.status_code == 200
    return html.fromstring(response.text)


def words(element):
    return " ".join(element.text_content().split())


def cells(page, source):
    pairs = page.xpath(f"//*[@id='source-{source}']/dl/div")
    return {words(name): words(value) for name, value in pairs}


def press(client, source, **query):
    """Press the source's button. Returns where that leads."""
    form = opened(client, **query).find(f".//*[@id='source-{source}']/form")
    return client.post(PAGE + form.action, {**form.fields, "stale": source}).url


def steps(client, url):
    """The pages that a browser shows as it follows a build to its end."""
    pages = []
    while url:
        response = client.get(url, follow=True)
        pages.append(html.fromstring(response.text))
        url = response.get("Refresh", "").removeprefix("0; url=")
        assert len(pages) < 100
    return pages


@pytest.fixture
def no_budget(monkeypatch):
    """Leave the page no time to bring its figures up to date."""
    monkeypatch.setattr("sitemaps_app.cache.budget.SECONDS", 0)
