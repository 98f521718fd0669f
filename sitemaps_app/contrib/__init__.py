"""Other packages' code: django.contrib.sitemaps classes, Wagtail and django CMS."""
