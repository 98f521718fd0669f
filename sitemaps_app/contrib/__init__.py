"""The adapter for django.contrib.sitemaps classes. Only `register()` imports it."""
