"""The sitemap protocol: its limits, its values and its formats. No ORM and no HTTP."""
