"""What an editor can do to a django CMS site: through the admin, or as a script would."""

from itertools import count
from urllib.parse import urlsplit

from cms.api import create_page, create_page_content
from cms.models import Page, PageContent
from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.messages import SUCCESS, get_messages
from django.contrib.sites.models import Site
from django.urls import reverse

from tests.cms.settings import SITEMAPS_BASE_URL
from tests.cms.tools import editors_browser

IS_VERSIONED = apps.is_installed("djangocms_versioning")
HAS_SITE_ID = hasattr(settings, "SITE_ID")


class Editor:
    def __init__(self, rng):
        self.rng, self.browser, self.numbers = rng, editors_browser(), count()
        self.user = User.objects.get()
        Site.objects.all().delete()
        self.sites = [
            Site.objects.create(pk=pk, domain=urlsplit(url).netloc)
            for pk, url in enumerate(SITEMAPS_BASE_URL, start=1)
        ]

    def slug(self):
        return f"page-{next(self.numbers)}"

    def pick(self, rows):
        """Raises IndexError if there is none."""
        return self.rng.choice(list(rows.order_by("pk")))

    def post(self, view, row, page, **data):
        url = reverse(f"admin:{view}", args=[row.pk])
        response = self.browser.post(url, data, secure=True, headers={"host": page.site.domain})
        assert response.status_code in (200, 302), response
        assert [m for m in get_messages(response.wsgi_request) if m.level > SUCCESS] == []

    def versions(self, state):
        return apps.get_model("djangocms_versioning", "Version").objects.filter(state=state)

    def on_version(self, action, version):
        view = f"djangocms_versioning_pagecontentversion_{action}"
        self.post(view, version, version.content.page)

    def release(self, page):
        if IS_VERSIONED:
            contents = PageContent.admin_manager.filter(page=page).values("pk")
            for version in self.versions("draft").filter(object_id__in=contents):
                version.publish(self.user)
        return page

    def add(self, site=None, **options):
        site = site or self.rng.choice(self.sites[:1] if HAS_SITE_ID else self.sites)
        options.setdefault("parent", self.rng.choice([None, *site.djangocms_pages.order_by("pk")]))
        page = create_page(
            self.slug(), "page.html", "en", site=site, created_by=self.user, **options
        )
        return self.release(page)

    def translate(self):
        page = self.pick(Page.objects.exclude(pagecontent_set__language="de"))
        create_page_content("de", self.slug(), page, created_by=self.user)
        self.release(page)

    def change(self, **fields):
        content = self.pick(PageContent.objects.all())
        if IS_VERSIONED:
            self.on_version("edit_redirect", content.versions.get())
            drafts = PageContent.admin_manager.current_content(language=content.language)
            content = drafts.get(page=content.page)
        fields = {"title": content.title, "slug": self.slug(), "template": "page.html", **fields}
        self.post("cms_pagecontent_change", content, content.page, **fields)
        if self.rng.random() < 0.7:
            self.release(content.page)

    def overwrite_url(self):
        self.change(overwrite_url=f"elsewhere/{self.slug()}")

    def redirect(self):
        self.change(redirect="/en/")

    def move(self, page=None, target=None):
        page = page or self.pick(Page.objects.filter(is_home=False))
        others = Page.objects.filter(site=page.site).exclude(path__startswith=page.path)
        self.post(
            "cms_page_move_page", page, page, target=(target or self.pick(others)).pk, position=0
        )

    def make_home(self):
        page = self.pick(Page.objects.filter(depth=1, is_home=False))
        self.post("cms_page_set_home", page, page)

    def require_login(self):
        page = self.pick(Page.objects.all())
        page.login_required = not page.login_required
        page.save()

    def delete(self):
        page = self.pick(Page.objects.filter(depth__gt=1))
        self.post("cms_page_delete", page, page, post="yes")

    def publish(self):
        self.on_version("publish", self.pick(self.versions("draft")))

    def unpublish(self):
        self.on_version("unpublish", self.pick(self.versions("published")))

    def restore(self):
        version = self.pick(self.versions("unpublished"))
        self.on_version("revert", version)
        self.release(version.content.page)

    ACTIONS = (
        *(add, translate, translate, change, overwrite_url, redirect, move, move, make_home),
        require_login,
        *([publish, unpublish, restore] if IS_VERSIONED else [delete]),
    )
