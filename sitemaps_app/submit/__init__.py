"""Tell search engines what changed: IndexNow and Google Search Console."""
