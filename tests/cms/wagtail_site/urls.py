from django.conf.urls.i18n import i18n_patterns
from django.urls import include, path

urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("admin/", include("wagtail.admin.urls")),
    *i18n_patterns(path("", include("wagtail.urls"))),
]
