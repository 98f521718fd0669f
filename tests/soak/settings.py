"""The example site as deployed, with queries labelled so that a build shows from outside."""

import os

from django.db import connection

from project.settings import *  # noqa: F403
from project.settings import LOGGING, MIDDLEWARE

DEBUG = False
MIDDLEWARE = ["tests.soak.settings.label_queries", *MIDDLEWARE]
LOGGING["handlers"]["stderr"] = {
    "class": "logging.FileHandler",
    "filename": os.environ["SOAK_LOG"],
    "formatter": "plain",
}
LOGGING["loggers"]["django.request"] = {"handlers": ["stderr"], "level": "ERROR"}


def label_queries(get_response):
    def middleware(request):
        def label(execute, sql, *args):
            return execute(f"/* {os.getpid()} {request.path} */ {sql}", *args)

        with connection.execute_wrapper(label):
            return get_response(request)

    return middleware
