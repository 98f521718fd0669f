"""Values and the form that the protocol wants for each. Nothing here knows the ORM or HTTP.

A `clean_*` function returns a value as a sitemap has it, or raises ValueError with the reason.
"""
