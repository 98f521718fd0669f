import pytest
from django.core.management import call_command

from tests.project.expected import PRODUCTS


@pytest.fixture(autouse=True)
def _example_site(settings, tmp_path):
    settings.ALLOWED_HOSTS = ["*"]
    settings.MEDIA_ROOT = tmp_path
    settings.SITEMAPS_BASE_URL = None


@pytest.fixture
def seeded(db):
    call_command("seed", products=PRODUCTS, verbosity=0)
