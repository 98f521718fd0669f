"""Real worker processes, on a Redis server that each test starts."""

import os
import shutil
import signal

import pytest

pytest.importorskip("django_tasks_rq", reason="The workers' dependency group is not installed.")

from tests.ahead.farm import PAGE, open_farm
from tests.examples import blocks
from tests.soak.servers import wait_for

pytestmark = pytest.mark.skipif(not shutil.which("redis-server"), reason="Redis is not installed.")

EVERY_URL = [f"https://www.example.org/products/product-{n}/" for n in range(1, 501)]
CELERY_APP = """
import sys
sys.modules["django_tasks"] = None  # As if the extra were not installed.

import django
from celery import Celery

django.setup()
app = Celery(broker="{redis_url}/1")
app.autodiscover_tasks()
"""


@pytest.fixture
def farm(tmp_path):
    with open_farm(tmp_path, rows=500, limit=100, location="stalling") as farm:
        yield farm


def stall_a_worker(farm):
    """Start a worker, and wait until it hangs in part 2. Returns it and its job's process id."""
    (farm.folder / "stall").write_text("product-150")
    worker = farm.rq_worker()
    wait_for((farm.folder / "stall.pid").exists, "a worker to reach the row", 60)
    return worker, int((farm.folder / "stall.pid").read_text())


@pytest.mark.parametrize("mender", ["run", "request"])
def test_what_a_killed_worker_leaves_is_mended(farm, mender):
    farm.use_rq()
    assert "1 built, 6 enqueued, 0 fresh" in farm.manage("sitemap_build", "--enqueue")
    first, job_process = stall_a_worker(farm)
    try:
        [claim] = farm.cache.keys("*:lock")
        assert 0 < farm.cache.ttl(claim) <= 15
        farm.rq_worker()
        jobs = farm.finished_jobs(5)
    finally:
        first.kill()
        os.kill(job_process, signal.SIGKILL)
    assert len(jobs) == 5
    assert len({job.latest_result().worker_name for job in jobs}) == 2

    if mender == "run":
        assert "0 built, 1 enqueued, 6 fresh" in farm.manage("sitemap_build", "--enqueue")
        farm.finished_jobs(6)
        assert farm.crawl() == (EVERY_URL, 0)
    else:
        farm.cache.delete(claim)  # Spare the test the wait for it to run out.
        urls, queries = farm.crawl()
        assert urls == EVERY_URL
        assert queries > 0


def test_the_celery_lines_build_every_file_without_the_extra(farm):
    pytest.importorskip("celery")
    [lines] = blocks(PAGE, "With Celery")
    (farm.folder / "jobs.py").write_text(CELERY_APP.format(redis_url=farm.redis_url) + lines)
    options = "--pool solo --loglevel info --without-mingle --without-gossip"
    farm.start(*f"-m celery --app jobs worker {options}".split())
    farm.python("-c", "import jobs; jobs.build_sitemap.delay()")
    log = farm.folder / "workers.log"
    wait_for(lambda: log.read_text().count(" succeeded in ") == 7, "the seven tasks", 60)
    assert farm.crawl() == (EVERY_URL, 0)


def test_an_export_that_is_terminated_leaves_no_temporary_folder(farm):
    temporary = farm.folder / "tmp"
    temporary.mkdir()
    farm.env.update(TMPDIR=str(temporary), FARM_STALL_SECONDS="1")
    (farm.folder / "stall").write_text("product-150")
    export = farm.start("-m", "django", "sitemap_export", str(farm.folder / "out"))
    wait_for((farm.folder / "stall.pid").exists, "the export to reach part 2", 60)
    assert list(temporary.iterdir())
    export.terminate()
    assert export.wait(60) == 128 + signal.SIGTERM
    assert not list(temporary.iterdir())
