"""Kill a worker at a moment when it is provably building a section."""

import os
import re
import time
from dataclasses import dataclass

import psycopg

from tests.soak.servers import wait_for

# `label_queries` puts the worker's pid and the requested path before each query.
SECTION_QUERY = re.compile(r'/\* (\d+) (/sitemap-products-\w+\.xml) \*/ SELECT .*"slug"')


@dataclass
class Kill:
    path: str
    at: float


def kill_in_mid_build(server):
    """Lock the table behind a section's first rows, and kill the worker as it waits for more."""
    with (
        psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as watcher,
        psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as locker,
    ):

        def builds(condition):
            rows = watcher.execute(f"SELECT query FROM pg_stat_activity WHERE {condition}")
            return {found.groups() for (query,) in rows if (found := SECTION_QUERY.match(query))}

        def attempt():
            if not (reading := builds("wait_event_type IS DISTINCT FROM 'Lock'")):
                return None
            with locker.transaction():
                locker.execute("LOCK TABLE shop_product")
                time.sleep(0.5)
                for pid, path in reading & builds("wait_event_type = 'Lock'"):
                    server.kill_worker(int(pid))
                    return Kill(path, time.monotonic())
            return None

        return wait_for(attempt, "a worker in mid-build", 60, pause=0.01)
