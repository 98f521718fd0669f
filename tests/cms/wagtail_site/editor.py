"""What an editor can do to a Wagtail site: through the admin, or as a script would."""

from contextlib import suppress
from itertools import count

from django.core.exceptions import ValidationError
from django.urls import reverse
from wagtail.models import Locale, Page, PageViewRestriction, Site

from tests.cms.tools import editors_browser

from .models import BlogPage, EventPage, GalleryPage, NumberedPage, SecretPage

TYPES = [BlogPage, BlogPage, EventPage, GalleryPage, NumberedPage, SecretPage]


def draft(parent, slug, model=BlogPage, **fields):
    parent.refresh_from_db()
    return parent.add_child(instance=model(title=slug, slug=slug, live=False, **fields))


def publish(page):
    page.refresh_from_db()
    page.save_revision().publish()
    page.refresh_from_db()
    return page


def plant():
    """Two sites, each with an English and a German home page."""
    Locale.objects.create(language_code="en")
    german = Locale.objects.create(language_code="de")
    root, homes = Page.add_root(title="Root", slug="root"), []
    for host in ("www.site.test", "second.test"):
        home = publish(draft(root, host.partition(".")[0]))
        Site.objects.create(hostname=host, port=443, root_page=home, is_default_site=not homes)
        publish(home.copy_for_translation(german))
        homes.append(home)
    return homes


class Editor:
    def __init__(self, rng):
        self.rng, self.browser, self.numbers = rng, editors_browser(), count()

    def slug(self):
        return f"{self.rng.choice(['page', 'größe', 'a_b'])}-{next(self.numbers)}"

    def pick(self, depth=3, **lookups):
        """Raises IndexError if there is none."""
        pages = Page.objects.filter(depth__gte=depth, **lookups).order_by("pk")
        return self.rng.choice(list(pages)).specific

    def post(self, view, *args, query="", **data):
        url = reverse(
            view if ":" in view or "_" in view else f"wagtailadmin_pages:{view}", args=args
        )
        response = self.browser.post(url + query, data, secure=True)
        assert response.status_code in (200, 302), response

    def edit(self, page, slug, **action):
        comments = {"comments-TOTAL_FORMS": 0, "comments-INITIAL_FORMS": 0}
        self.post("edit", page.pk, title=page.title, slug=slug, **comments, **action)

    def add(self):
        page = draft(self.pick(2), self.slug(), self.rng.choice(TYPES))
        if self.rng.random() < 0.8:
            publish(page)

    def save_draft(self):
        self.edit(self.pick(alias_of=None), self.slug())

    def publish(self):
        page = self.pick(alias_of=None)
        self.edit(page, page.slug, **{"action-publish": "1"})

    def rename(self):
        self.edit(self.pick(2, alias_of=None), self.slug(), **{"action-publish": "1"})

    def rename_by_hand(self):
        page = self.pick()
        page.slug = self.slug()
        page.save()

    def take_down_by_hand(self):
        page = self.pick(live=True)
        page.live = False
        page.save()

    def unpublish(self):
        self.post(
            "unpublish", self.pick(live=True).pk, include_descendants=self.rng.choice(["", 1])
        )

    def delete(self):
        self.post("delete", self.pick(4).pk)

    def move(self):
        page = self.pick()
        self.post("wagtailadmin_pages:move_confirm", page.pk, self.pick(2, locale=page.locale).pk)

    def reorder(self):
        self.post("wagtailadmin_pages:set_page_position", self.pick().pk, query="?position=0")

    def restrict(self):
        self.post("wagtailadmin_pages:set_privacy", self.pick().pk, restriction_type="login")

    def open_up(self):
        page = self.rng.choice(list(PageViewRestriction.objects.order_by("pk"))).page
        self.post("wagtailadmin_pages:set_privacy", page.pk, restriction_type="none")

    def copy(self, **options):
        page, slug = self.pick(numchild__lt=3), self.slug()
        names = {"new_title": slug, "new_slug": slug, "publish_copies": 1, "copy_subpages": 1}
        parent = self.pick(2, locale=page.locale)
        self.post("copy", page.pk, new_parent_page=parent.pk, **names, **options)

    def alias(self):
        self.copy(alias=1)

    def translate(self):
        page = self.pick()
        other = Locale.objects.exclude(pk=page.locale_id).get()
        if not page.has_translation(other):
            with suppress(ValidationError):  # A parent's slug is taken.
                publish(page.copy_for_translation(other, copy_parents=True))

    def change_site(self):
        site = Site.objects.get(hostname="second.test")
        site.port = 8080 if site.port == 443 else 443
        site.save()

    ACTIONS = (
        *(add, add, translate, translate, save_draft, publish, rename, rename_by_hand, unpublish),
        *(take_down_by_hand, delete, move, move, reorder, restrict, open_up, copy, alias),
        change_site,
    )
