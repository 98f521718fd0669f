"""`sitemap_check --against`: read the sitemaps as they were, and find what is no longer listed."""
