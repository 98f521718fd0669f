import pytest

from project.settings import MIDDLEWARE
from tests.audit import site as planted_site


@pytest.fixture(autouse=True)
def _planted_site(site, settings):
    settings.ROOT_URLCONF = "tests.audit.site"
    settings.MIDDLEWARE = MIDDLEWARE
    settings.APPEND_SLASH = False
    yield
    planted_site.planted.clear()
    planted_site.requests.clear()
