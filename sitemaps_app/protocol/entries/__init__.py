"""Values and their protocol spelling. Nothing here knows the ORM or HTTP.

A `clean_*` function returns a value as a sitemap has it, or raises ValueError with the reason.
"""
