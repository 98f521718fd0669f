from django.conf import settings
from django.conf.urls.i18n import i18n_patterns
from django.contrib import admin
from django.http import HttpRequest, HttpResponseBase
from django.urls import include, path
from django.views.static import serve

from project.shop import views


def media(request: HttpRequest, name: str) -> HttpResponseBase:
    """A real site leaves this to its web server or storage."""
    return serve(request, name, document_root=settings.MEDIA_ROOT)


urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("admin/", admin.site.urls),
    path("media/<path:name>", media),
    path("products/<slug:slug>/", views.product, name="product"),
    path("films/<slug:slug>/", views.film, name="film"),
    *(
        path(url.removeprefix("/"), views.legal, {"language": language}, name="legal")
        for language, url in views.LEGAL_PAGES.items()
    ),
    *i18n_patterns(
        path("", views.home, name="home"),
        path("shop/<slug:slug>/", views.category, name="category"),
        path("magazine/", views.magazine, name="magazine"),
        path("magazine/<slug:slug>/", views.article, name="article"),
    ),
]
