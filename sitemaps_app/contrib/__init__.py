"""Support django.contrib.sitemaps classes, including those of django CMS, and Wagtail's pages."""
