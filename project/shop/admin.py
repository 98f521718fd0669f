from django.contrib import admin

from project.shop.models import Article, Category, Film, Product

admin.site.register(Article, list_display=["title", "language", "published_at"])
admin.site.register(Category)
admin.site.register(Film)
admin.site.register(Product, list_display=["name", "live", "updated_at"], search_fields=["name"])
