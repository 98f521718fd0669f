"""Middleware of the kinds that sites write for themselves."""

import threading

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.db import connection, transaction
from django.http import HttpResponse, HttpResponseNotFound, HttpResponseRedirect
from django.urls import set_script_prefix
from django.utils import translation

state = threading.local()
seen = []  # The path of each request, and the shop that was current as it left.


def current_shop():
    return getattr(state, "shop", None)


def shop_by_host(get_response):
    def middleware(request):
        name = request.get_host().partition(".")[0]
        if name == "nobody":
            return HttpResponseNotFound()
        state.shop = request.shop = name
        try:
            return get_response(request)
        finally:
            seen.append((request.path, state.shop))
            del state.shop

    return middleware


def shop_by_header(get_response):
    def middleware(request):
        if "X-Tenant" not in request.headers:
            return HttpResponse(status=400)
        state.shop = request.headers["X-Tenant"]
        return get_response(request)

    return middleware


def changes_the_class(get_response):
    def middleware(request):
        request.__class__ = type("Tracked", (WSGIRequest,), {})
        return get_response(request)

    return middleware


def makes_a_new_request(get_response):
    return lambda request: get_response(WSGIRequest(request.environ))


def shop_by_path(get_response):
    def middleware(request):
        _, state.shop, rest = request.path_info.split("/", 2)
        request.path_info = f"/{rest}"
        set_script_prefix(f"/{state.shop}/")
        try:
            return get_response(request)
        finally:
            set_script_prefix("/")
            del state.shop

    return middleware


class ShopInProcessView:
    """It never cleans up."""

    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        return self.get_response(request)

    def process_view(self, request, *_):
        state.shop = request.get_host().partition(".")[0]


def site_id_by_host(get_response):
    def middleware(request):
        settings.SITE_ID = request.get_host()
        response = get_response(request)
        seen.append(settings.SITE_ID)
        return response

    return middleware


def japanese(get_response):
    return lambda request: translation.activate("ja") or get_response(request)


def login_wall(get_response):
    def middleware(request):
        is_in = request.COOKIES or "X-Pass" in request.headers or "Authorization" in request.headers
        return get_response(request) if is_in else HttpResponseRedirect("/login/")

    return middleware


def needs_a_header(get_response):
    return lambda request: get_response(request) if request.META["HTTP_X_PASS"] else HttpResponse()


def language_cookie(get_response):
    def middleware(request):
        response = get_response(request)
        response.set_cookie("language", "en")
        return response

    return middleware


def editor_in_the_database_session(get_response):
    """As sites with row-level security tell PostgreSQL who is asking."""

    def middleware(request):
        with transaction.atomic(), connection.cursor() as cursor:
            if request.COOKIES:
                cursor.execute("SET LOCAL app.editor = 'yes'")
            response = get_response(request)
            cursor.execute("SELECT current_setting('app.editor', true)")
            seen.append(cursor.fetchone()[0] == "yes")
            return response

    return middleware
