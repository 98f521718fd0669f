"""The shop and its magazine. Their sitemaps are declared in `project/sitemaps.py`."""
