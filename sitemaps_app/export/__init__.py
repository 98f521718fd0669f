"""Write the sitemaps to a directory or a storage, for `sitemap_export`.

`files` builds every file, `publishing` writes those that changed through `storage`, and `manifest`
records them for the next export.
"""
