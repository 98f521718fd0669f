"""Tell search engines about changes: IndexNow about URLs, and Search Console about the index.

`sitemap_submit` sends what `since` finds. On a save, `receivers` notes the row's old URLs and
queues the task in `tasks`, which finds its new ones. Both send through `indexnow`.
"""
