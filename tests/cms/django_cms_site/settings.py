from importlib.metadata import version

from tests.cms.settings import *  # noqa: F403
from tests.cms.settings import INSTALLED_APPS, MIDDLEWARE

INSTALLED_APPS = [
    *INSTALLED_APPS,
    "tests.cms.django_cms_site",
    *("django.contrib.admin", "django.contrib.sites", "cms", "menus", "sekizai", "treebeard"),
]
MIDDLEWARE = [
    *MIDDLEWARE,
    "cms.middleware.user.CurrentUserMiddleware",
    "cms.middleware.page.CurrentPageMiddleware",
    "cms.middleware.toolbar.ToolbarMiddleware",
    "cms.middleware.language.LanguageCookieMiddleware",
]
CMS_TEMPLATES = [("page.html", "Page")]
ROOT_URLCONF = "tests.cms.django_cms_site.urls"

# django CMS 5.0 needs both of these, and so cannot pick a site by the request's host.
if version("django-cms").startswith("5.0."):
    CMS_CONFIRM_VERSION4 = True
    SITE_ID = 1
