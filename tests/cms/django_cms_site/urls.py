from django.conf.urls.i18n import i18n_patterns
from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("admin/", admin.site.urls),
    *i18n_patterns(path("", include("cms.urls"))),
]
