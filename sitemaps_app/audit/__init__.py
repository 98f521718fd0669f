"""Find what a search engine would object to, for `sitemap_check`. Start at `run.audit()`."""
