"""The staff page in Django's admin. Only admin.py imports this package."""
