"""Check the sitemaps and their pages, for `sitemap_check` and for a site's own tests.

`run.audit()` is the way in. It takes these steps, each of which adds findings to a `report.Report`:

1. `origins` builds each origin's files without the cache, with the checks of `robots`, `sources`
   and `entries`.
2. `entry_table`, which now holds every entry, finds duplicates and broken hreflang links.
3. With `--against`, `against` compares those entries with what `baseline` has read.
4. `origins` requests a sample of the pages through `client`, and `pages` judges each response.

`kinds` defines the findings, and `output` prints them. `changes` compares a baseline for IndexNow.
"""
