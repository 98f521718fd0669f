import pytest

from project.settings import MIDDLEWARE
from tests.audit import site as planted_site
from tests.audit.baselines import as_bytes


@pytest.fixture(autouse=True)
def _planted_site(site, settings):
    settings.ROOT_URLCONF = "tests.audit.site"
    settings.MIDDLEWARE = MIDDLEWARE
    settings.APPEND_SLASH = False
    yield
    planted_site.planted.clear()
    planted_site.requests.clear()


@pytest.fixture
def save(tmp_path):
    def save(content, name="sitemap.xml"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_bytes(content))
        return path

    return save
