from django.db import models
from treebeard.mp_tree import MP_Node
from wagtail.models import Page


def image():
    return models.ForeignKey("wagtailimages.Image", models.SET_NULL, "+", null=True, blank=True)


class BlogPage(Page):
    hero = image()
    hide_from_search = models.BooleanField(default=False)


class EventPage(Page):
    poster = image()


class GalleryPage(Page):
    def get_sitemap_urls(self, request=None):
        [own] = super().get_sitemap_urls(request)
        if self.title == "broken":
            raise ValueError("no album")
        return [own, {"location": f"{own['location']}photos/", "priority": 0.2}]


class SecretPage(Page):
    def get_sitemap_urls(self, request=None):
        return []


class NumberedPage(Page):
    def get_url_parts(self, request=None):
        site, root, path = super().get_url_parts(request)
        return site, root, f"{path}{self.pk}/"


class Category(MP_Node):
    """A tree as Oscar has it."""

    slug = models.SlugField()

    def get_absolute_url(self):
        return "".join(f"/{each.slug}" for each in (*self.get_ancestors(), self)) + "/"
