"""A site whose pages answer as a test says, and a short way to check it."""

import json
from contextlib import suppress
from io import StringIO

from django.contrib import admin
from django.core.management import CommandError, call_command
from django.http import HttpResponse
from django.urls import include, path, re_path

planted = {}  # A view for each path that does not simply answer 200.
requests = []


def page(request, **kwargs):
    requests.append(request)
    return planted.get(request.path_info, lambda request: HttpResponse("<p>Fine."))(request)


def plant(path, *args, **kwargs):
    planted[path] = lambda request: HttpResponse(*args, **kwargs)


urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("admin/", admin.site.urls),
    path("p/<int:pk>/", page, name="page"),
    re_path("", page),
]


def run(*arguments):
    """What the command prints, and its error if it fails."""
    out = StringIO()
    try:
        call_command("sitemap_check", *arguments, stdout=out)
    except CommandError as error:
        return out.getvalue(), str(error)
    return out.getvalue(), None


def report(*arguments):
    out = StringIO()
    with suppress(CommandError):
        call_command("sitemap_check", *arguments, "--format=json", stdout=out)
    return json.loads(out.getvalue())


def found(*arguments, fields=("kind", "source", "row", "url", "cause")):
    """Each error and warning as a tuple, or as one value if there is one field."""
    return _pick([f for f in report(*arguments)["findings"] if f["level"] != "hint"], fields)


def hints(*arguments, fields=("kind", "source", "row", "url", "cause")):
    return _pick([f for f in report(*arguments)["findings"] if f["level"] == "hint"], fields)


def kinds(*arguments):
    return found(*arguments, fields=["kind"])


def _pick(findings, fields):
    rows = [tuple(finding[name] for name in fields) for finding in findings]
    return rows if len(fields) > 1 else [value for (value,) in rows]
