"""The example site as deployed, with queries labelled so that a build shows from outside."""

import os
from pathlib import Path

from django.db import connection

from project.settings import *  # noqa: F403
from project.settings import LOGGING, MIDDLEWARE

DEBUG = False
SITEMAPS_TIMEOUT = 3600  # No expiry may hide a missed write, or count as a rebuild for the counter.
MIDDLEWARE = ["tests.soak.settings.label_queries", *MIDDLEWARE]
LOGGING["handlers"]["stderr"] = {
    "class": "logging.FileHandler",
    "filename": os.environ["SOAK_LOG"],
    "formatter": "plain",
}
LOGGING["loggers"]["django.request"] = {"handlers": ["stderr"], "level": "ERROR"}
BUILDS = Path(os.environ["SOAK_LOG"]).with_name("builds")  # A byte for each.


def label_queries(get_response):
    def middleware(request):
        def label(execute, sql, *args):
            request.has_queried = True
            return execute(f"/* {os.getpid()} */ {sql}", *args)

        with connection.execute_wrapper(label):
            response = get_response(request)
        if hasattr(request, "has_queried") and "sitemap" in request.path:
            with BUILDS.open("ab") as builds:
                builds.write(b".")
        return response

    return middleware
