"""Middleware that holds something while a request runs: a lock, a connection or a setting."""

import asyncio
import os
import threading

from django.contrib.auth.models import Group
from django.db import connection, transaction
from django.db.models import F
from django.utils.decorators import async_only_middleware

places = threading.BoundedSemaphore(2)
_pool = []


def in_a_transaction(get_response):
    return transaction.atomic(get_response)


def counting(get_response):
    """Update a row that all requests share. Inside a transaction, that locks it."""

    def middleware(request):
        Group.objects.filter(name="counter").update(name=F("name"))
        return get_response(request)

    return middleware


def one_query(get_response):
    def middleware(request):
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_sleep(0.1)")  # So that requests overlap.
        return get_response(request)

    return middleware


def two_at_a_time(get_response):
    def middleware(request):
        places.acquire()
        response = get_response(request)
        places.release()
        return response

    return middleware


def row_level_security(get_response):
    """Tell PostgreSQL's policies who is asking, but only if it is an editor."""

    def middleware(request):
        with connection.cursor() as cursor:
            cursor.execute("SET ROLE visitor")
            if "Authorization" in request.headers or "editor" in request.COOKIES:
                cursor.execute("SELECT set_config(%s, %s, false)", ["app.editor", "yes"])
            try:
                return get_response(request)
            finally:
                cursor.execute("RESET ROLE; RESET app.editor")

    return middleware


@async_only_middleware
def async_pool(get_response):
    """Query through a module-level asyncpg pool, which belongs to the server's event loop."""
    import asyncpg

    async def connect():
        return await asyncpg.create_pool(os.environ["DATABASE_URL"], min_size=1, max_size=2)

    async def middleware(request):
        if not _pool:
            _pool.append(asyncio.ensure_future(connect()))
        await (await _pool[0]).fetchval("SELECT 1")
        return await get_response(request)

    return middleware
