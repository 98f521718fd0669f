from django.urls import include, path

from tests.testapp.urls import view

urlpatterns = [path("", include("sitemaps_app.urls")), path("<path:rest>", view)]
