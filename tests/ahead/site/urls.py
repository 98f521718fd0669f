from django.urls import include, path
from django.views import View

urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("products/<slug:slug>/", View.as_view(), name="product"),
]
