"""One RQ worker against two, on SQLite and Redis: `python -m tests.benchmarks.workers`.

A time runs from the first task's start to the last one's end, with an empty cache, and is the
median of the runs. The enqueueing comes before it and is shown apart, with start-up and planning.
Two virtual cores may be one real one, so a plain loop shows what a second process can gain at all.
"""

import os
import re
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.ahead.farm import open_farm

TARGET = 1.6
LOCATIONS = {"method": "`get_absolute_url()`", "route": "`Route`"}


def build(farm, workers):
    """The seconds that the workers took, and those that enqueueing did."""
    farm.cache.flushall()
    started = time.perf_counter()
    tally = farm.manage("sitemap_build", "--enqueue")
    enqueueing = time.perf_counter() - started
    processes = [farm.rq_worker() for _ in range(workers)]
    jobs = farm.finished_jobs(int(re.search(r"(\d+) enqueued", tally)[1]))
    for process in processes:
        process.kill()
    assert len({job.latest_result().worker_name for job in jobs}) == workers
    assert " 0 built" in farm.manage("sitemap_build"), "the workers left files unbuilt"
    took = max(job.ended_at for job in jobs) - min(job.started_at for job in jobs)
    return took.total_seconds(), enqueueing


def count_digits(numbers):
    return sum(len(str(number)) for number in range(numbers))


def plain_loops(processes):
    with ProcessPoolExecutor(processes) as pool:
        started = time.perf_counter()
        list(pool.map(count_digits, [10_000_000] * 4))
        return time.perf_counter() - started


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    print(f"{options.rows:,} rows, {os.cpu_count()} cores, median of {options.runs}\n")
    print("| Location | Enqueueing | One worker | Two | Ratio | Of a plain loop | Target |")
    print("|---|---|---|---|---|---|---|")
    for location, label in LOCATIONS.items():
        site = {"rows": options.rows, "limit": 50_000, "location": location}
        with TemporaryDirectory() as folder, open_farm(Path(folder), **site) as farm:
            farm.use_rq()
            runs = [
                (*build(farm, 1), *build(farm, 2), plain_loops(1) / plain_loops(2))
                for _ in range(options.runs)
            ]
        one, enqueueing, two, _, plain = map(median, zip(*runs, strict=True))
        verdict = "met" if one / two >= TARGET else "missed"
        print(
            f"| {label} | {enqueueing:.1f} s | {one:.1f} s | {two:.1f} s | {one / two:.2f} "
            f"| {plain:.2f} | {TARGET}: {verdict} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
