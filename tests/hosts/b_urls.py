from django.urls import include, path

from tests.testapp.urls import view

urlpatterns = [path("", include("sitemaps_app.urls")), path("b/p/<int:pk>/", view, name="page")]
