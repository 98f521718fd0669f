"""Implement the sitemap protocol: its limits, values and file formats. No ORM and no HTTP."""
