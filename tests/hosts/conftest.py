import pytest


@pytest.fixture(autouse=True)
def _own_templates(settings):
    """The app's templates, without the example site's layout."""
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": []}]
