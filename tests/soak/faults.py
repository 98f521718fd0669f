"""Kill a worker at a moment when it is provably building a section."""

import os
import re
import time

import psycopg

from tests.soak.servers import wait_for

# `label_queries` puts the worker's pid before each query. Only a section reads whole batches.
SECTION_QUERY = re.compile(r'(?s)/\* (\d+) \*/ SELECT .*"shop_product"\."slug".* LIMIT \d{4}')


def kill_in_mid_build(server):
    """Lock the table behind a section's first rows, and kill the worker as it waits for more.

    Returns the time.
    """
    with (
        psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as watcher,
        psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as locker,
    ):

        def builds(condition):
            rows = watcher.execute(f"SELECT query FROM pg_stat_activity WHERE {condition}")
            return {found[1] for (query,) in rows if (found := SECTION_QUERY.match(query))}

        def attempt():
            if not (reading := builds("wait_event_type IS DISTINCT FROM 'Lock'")):
                return None
            with locker.transaction():
                locker.execute("LOCK TABLE shop_product")
                time.sleep(0.5)
                for pid in reading & builds("wait_event_type = 'Lock'"):
                    server.kill_worker(int(pid))
                    return time.monotonic()
            return None

        return wait_for(attempt, "a worker in mid-build", 60, pause=0.01)
