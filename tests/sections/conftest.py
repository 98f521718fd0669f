import pytest


@pytest.fixture(autouse=True)
def _planned(large):
    """These tests are of how large tables are split, and use small ones to be quick."""
