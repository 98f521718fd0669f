"""The example site under real servers, pools and middleware, for tests and for the soak test."""

import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path

from tests.examples import ROOT
from tests.soak.servers import redis_server, web_server

THREADS = "gunicorn --threads 16"
PRODUCTS = 200
POOL = {"OPTIONS": {"pool": {"min_size": 2}}, "CONN_MAX_AGE": 0}


@dataclass
class Setup:
    server: str
    middleware: list[str]  # From holding.py.
    database: dict = field(default_factory=dict)
    has_database_cache: bool = False
    connections: int | None = None  # The most that its one worker may open.
    may_hold_up: bool = False  # By a lock or a pool. The app then warns, and builds uncached.


SETUPS = {
    "a locked row": Setup(THREADS, ["in_a_transaction", "counting"], may_hold_up=True),
    "a locked row and the database cache": Setup(
        THREADS, ["in_a_transaction", "counting"], has_database_cache=True, may_hold_up=True
    ),
    "a transaction and the database cache": Setup(
        THREADS, ["in_a_transaction"], has_database_cache=True
    ),
    "gevent": Setup(
        "gunicorn --worker-class gevent",
        ["one_query"],
        {"ENGINE": "django_db_geventpool.backends.postgresql_psycopg3"},
        may_hold_up=True,
    ),
    "an async client": Setup("uvicorn", ["async_pool"]),
    "a pool of two": Setup("uvicorn", ["one_query"], POOL, connections=6),
    "threads and a pool of two": Setup("gunicorn --threads 128", [], POOL, connections=6),
    "two requests at a time": Setup(THREADS, ["two_at_a_time"], may_hold_up=True),
    "row-level security": Setup(THREADS, ["row_level_security"], {"CONN_MAX_AGE": 60}),
}
# Under row-level security, products with even numbers are for editors only.
PREPARE = """
    INSERT INTO auth_group (name) VALUES ('counter');
    DO $$ BEGIN CREATE ROLE visitor; EXCEPTION WHEN OTHERS THEN END $$;  -- It may exist.
    GRANT ALL ON ALL TABLES IN SCHEMA public TO visitor;
    ALTER TABLE shop_product ENABLE ROW LEVEL SECURITY;
    CREATE POLICY drafts ON shop_product
        USING (number % 2 = 1 OR current_setting('app.editor', true) = 'yes');
"""
FILL = """
import django
from django.core.management import call_command

django.setup()
call_command("migrate", verbosity=0)
call_command("createcachetable", "cache")
call_command("seed", products={}, verbosity=0)
"""


class Site:
    """A database and a Redis of its own. Needs POSTGRES_URL."""

    def __init__(self, folder, stack: ExitStack):
        import psycopg
        import redis

        self.log = folder / "setups.log"
        server, name = os.environ["POSTGRES_URL"], f"setups_{secrets.token_hex(4)}"
        with psycopg.connect(server, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        self.env = {
            **os.environ,
            "PYTHONPATH": str(ROOT),
            "DJANGO_SETTINGS_MODULE": "tests.hosts.served_settings",
            "DATABASE_URL": f"{server.rpartition('/')[0]}/{name}",
            "REDIS": f"redis://127.0.0.1:{stack.enter_context(redis_server(self.log)).port}",
            "MEDIA_ROOT": str(folder / "media"),
            "SETUP": "a locked row",
        }
        subprocess.run([sys.executable, "-c", FILL.format(PRODUCTS)], env=self.env, check=True)
        self.redis = stack.enter_context(redis.Redis.from_url(self.env["REDIS"]))
        self.sql = stack.enter_context(psycopg.connect(self.env["DATABASE_URL"], autocommit=True))
        self.sql.execute(PREPARE)
        self.sql.execute("SET lock_timeout = '20s'")

    @contextmanager
    def serving(self, name):
        """Run one worker, which has answered a page and has an empty cache."""
        self.log.write_text("")
        self.setup = SETUPS[name]
        # With a connection that pages may need, a crawler gets a 503 rather than wait for long.
        self.may_refuse = bool({"in_a_transaction", "one_query"} & {*self.setup.middleware})
        env = {**self.env, "SETUP": name}
        with web_server(SETUPS[name].server, self.log, workers=1, env=env) as server:
            self.port = server.port
            assert self.get("/en/")[0] == 200
            self.flush()
            yield

    def get(self, path, **headers):
        for _ in range(5):
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
                connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                status, body = response.status, response.read()
            if not self.is_refusal(path, status):
                break
        return status, body

    def is_refusal(self, path, status):
        return self.may_refuse and status == 503 and path.startswith("/sitemap")

    def flush(self):
        self.redis.flushall()
        self.sql.execute("DELETE FROM cache")

    def public_products(self, name):
        step = 2 if name == "row-level security" else 1
        rows = self.sql.execute(
            "SELECT slug FROM shop_product WHERE (number - 1) %% %s = 0", [step]
        )
        return {f"/products/{slug}/" for (slug,) in rows}

    def connections(self):
        ports = self.sql.execute(
            "SELECT client_port FROM pg_stat_activity WHERE datname = current_database() "
            "AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        ).fetchall()
        # PostgreSQL goes on listing a connection for a moment after its client has closed it.
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        established = {int(local[-4:], 16) for _, local, _, state, *_ in sockets if state == "01"}
        return sum(port in established for (port,) in ports)

    def complaints(self):
        """The server's errors, and the app's warnings."""
        lines = self.log.read_text().splitlines()
        starts = ("ERROR", "WARNING sitemaps_app", "Traceback")
        refusal = "ERROR django.request: Service Unavailable: /sitemap"
        lines = [line for line in lines if not (self.may_refuse and line.startswith(refusal))]
        if self.setup.may_hold_up:
            lines = [line for line in lines if "holds up an anonymous request" not in line]
        return [line for line in lines if line.startswith(starts)]
