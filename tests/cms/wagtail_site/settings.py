from tests.cms.settings import *  # noqa: F403
from tests.cms.settings import INSTALLED_APPS, LANGUAGES

INSTALLED_APPS = [
    *INSTALLED_APPS,
    "tests.cms.wagtail_site",
    *(f"wagtail.{app}" for app in ("admin", "documents", "images", "search", "sites", "users")),
    "wagtail",
    "taggit",
]
ROOT_URLCONF = "tests.cms.wagtail_site.urls"
WAGTAIL_CONTENT_LANGUAGES = LANGUAGES
WAGTAIL_I18N_ENABLED = True
WAGTAIL_SITE_NAME = "Test"
WAGTAILADMIN_BASE_URL = "https://www.site.test"
WAGTAILSEARCH_BACKENDS = {
    "default": {"BACKEND": "wagtail.search.backends.database.fallback", "AUTO_UPDATE": False}
}
