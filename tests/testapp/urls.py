from django.conf.urls.i18n import i18n_patterns
from django.http import HttpResponse
from django.urls import include, path


def view(request, *args, **kwargs):
    return HttpResponse("the site's own view")


urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("", view, name="home"),
    path("contact/", view, name="contact"),
    path("p/<int:pk>/", view, name="page"),
    path("s/<slug:slug>/", view, name="slug"),
    path("products/<slug:slug>/", view, name="product"),
    path("t/<path:text>", view, name="text"),
    path("sitemap-legacy.xml", view),
    path("sitemap-legacy-1.xml", view),
    path("humans.txt", view),
    *i18n_patterns(
        path("about/", view, name="about"),
        path("p/<int:pk>/", view, name="local"),
        path("articles/<slug:slug>/", view, name="article"),
    ),
]
