"""The sitemap as static files."""
