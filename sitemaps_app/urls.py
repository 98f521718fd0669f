from django.urls import path, register_converter

from . import views
from .addresses import AddressConverter

register_converter(AddressConverter, "sitemaps_app_address")

app_name = "sitemaps_app"
urlpatterns = [
    path("robots.txt", views.robots, name="robots"),
    path("sitemap.xml", views.index, name="index"),
    path("sitemap-<sitemaps_app_address:address>.xml", views.file, name="file"),
]
