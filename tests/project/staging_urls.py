"""The example site, with the kinds of response that it has no page for."""

from django.http import StreamingHttpResponse
from django.urls import path

from project.urls import urlpatterns as example_site


def failing(request):
    raise RuntimeError("This page always fails.")


def streamed(request):
    return StreamingHttpResponse(iter([b"one ", b"two"]))


urlpatterns = [*example_site, path("failing/", failing), path("streamed/", streamed)]
