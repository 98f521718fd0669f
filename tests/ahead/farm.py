"""The site in `site/`, with a Redis server and worker processes of its own."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

from redis import Redis

from tests.examples import ROOT, blocks
from tests.soak.servers import redis_server, wait_for

PAGE = "docs/performance.md"
ROWS = """
    CREATE TABLE site_product (id integer PRIMARY KEY, slug text, updated_at datetime);
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
    INSERT INTO site_product SELECT n, 'product-' || n, datetime(1700000000 + n, 'unixepoch')
    FROM numbers"""
CRAWL = """
import json, django
django.setup()
from tests.crawler import listed
from tests.spies import queries
with queries() as sql:
    urls = listed("https://www.example.org/sitemap.xml")
    assert listed("https://www.example.org/sitemap-products.xml") == urls
print(json.dumps([urls, len(sql)]))
"""


class Farm:
    def __init__(self, folder, port, stack, *, rows, limit, location):
        self.folder, self._stack = folder, stack
        self.redis_url = f"redis://127.0.0.1:{port}"
        self.cache = stack.enter_context(Redis.from_url(f"{self.redis_url}/0"))
        self.queue = stack.enter_context(Redis.from_url(f"{self.redis_url}/1"))
        self.env = {
            **{name: value for name, value in os.environ.items() if "CELERY" not in name},
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(folder)]),
            "DJANGO_SETTINGS_MODULE": "tests.ahead.site.settings",
            "FARM_DB": str(folder / "db.sqlite3"),
            "FARM_REDIS": self.redis_url,
            "FARM_STALL": str(folder / "stall"),
            "FARM_LIMIT": str(limit),
            "FARM_LOCATION": location,
        }
        with closing(sqlite3.connect(self.env["FARM_DB"])) as database:
            database.executescript(ROWS.format(rows=rows))

    def use_rq(self):
        """Add the settings that the docs give."""
        [lines] = blocks(PAGE, "With Django's task framework")
        before, after = lines.split("redis://127.0.0.1:6379")
        settings = f"from tests.ahead.site.settings import *\n{before}{self.redis_url}{after}"
        (self.folder / "rq_settings.py").write_text(settings)
        self.env["DJANGO_SETTINGS_MODULE"] = "rq_settings"

    def python(self, *arguments):
        """Run to the end, which must be a clean one, and return what was printed."""
        done = subprocess.run(
            [sys.executable, *arguments], env=self.env, capture_output=True, text=True, timeout=300
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    def manage(self, *arguments):
        return self.python("-m", "django", *arguments)

    def start(self, *arguments):
        with (self.folder / "workers.log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, *arguments], env=self.env, stdout=log, stderr=log
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def rq_worker(self):
        return self.start("-m", "django", "rqworker", "--job-class", "django_tasks_rq.Job")

    def finished_jobs(self, count):
        """Wait for that many."""
        from rq.job import Job
        from rq.registry import FinishedJobRegistry

        finished = FinishedJobRegistry("default", self.queue)
        wait_for(lambda: finished.count >= count, f"{count} finished jobs", 120)
        return Job.fetch_many(finished.get_job_ids(), self.queue)

    def crawl(self):
        """The listed URLs, and how many queries it took to serve them."""
        return tuple(json.loads(self.python("-c", CRAWL)))


@contextmanager
def open_farm(folder, **site):
    with redis_server(folder / "redis.log") as server, ExitStack() as stack:
        yield Farm(folder, server.port, stack, **site)
