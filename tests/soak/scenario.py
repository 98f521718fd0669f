"""One run under one web server: what happens when, and what must hold at the end."""

import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from django.core.cache import cache

from tests.project.expected import expected_paths
from tests.soak.crawlers import BROKEN, Crawler, Record
from tests.soak.faults import kill_in_mid_build
from tests.soak.judge import Judge
from tests.soak.servers import wait_for
from tests.soak.writer import Writer

CRAWLERS = 32
LONGEST_RECOVERY = 120


def run(web, redis, phase):
    """Return the figures and the faults found. Each of the four phases lasts `phase` seconds."""
    record, writer, stop = Record(), Writer(), threading.Event()
    judge = Judge(record, f"http://127.0.0.1:{web.port}")
    at_start = expected_paths()
    cache.clear()

    with ThreadPoolExecutor(CRAWLERS + 1) as pool:
        tasks = [pool.submit(writer.run, stop)]
        for n in range(CRAWLERS):
            crawler = Crawler(web.port, record, accepts_gzip=n % 8 != 0, revalidates=n % 4 == 1)
            tasks.append(pool.submit(crawler.run, stop))
        try:
            starts = {"cold start": time.monotonic()}
            time.sleep(phase)
            redis.stop()
            starts["Redis down"] = time.monotonic()
            time.sleep(phase)
            redis.start()
            starts["Redis back, empty"] = time.monotonic()
            time.sleep(phase)
            kill = kill_in_mid_build(web)
            starts["worker killed"] = kill.at
            time.sleep(phase)
        finally:
            stop.set()
    for task in tasks:
        task.result()  # A save that failed, as any might with Redis down, is raised here.
    answers, crawls = list(record.answers), len(record.crawls)

    at_end, last_crawler = Counter(expected_paths()), Crawler(web.port, record)
    caught_up = wait_for(
        lambda: (crawl := last_crawler.crawl()) and judge.pages(crawl) == at_end and crawl,
        "a crawl that matches the database exactly",
        LONGEST_RECOVERY,
        pause=0.5,
    )

    files = judge.validate_all()
    lost, doubled = judge.lost_and_doubled(at_start, writer.deleted)
    unexpected = [answer for answer in record.answers if not _is_expected(answer, kill)]
    figures = {
        "Pages at the start": f"{len(at_start):,}",
        "Writes": _tally(writer.counts),
        "Completed crawls": crawls,
        **_phases(answers, starts),
        "Killed while building": kill.path,
        "Exact again": f"{caught_up.ended - kill.at:.0f} s after the kill, at the latest",
        "Different files validated": files,
    }
    faults = {
        "Invalid files": len(judge.invalid),
        "Lost URLs": lost,
        "Doubled URLs": doubled,
        "500s and other wrong answers": len(unexpected),
        "Phases with no file served": sum(
            not any(answer.digest and answer.path != "/robots.txt" for answer in share)
            for share in _by_phase(answers, starts).values()
        ),
    }
    return figures, faults, [*judge.invalid, *unexpected]


def _is_expected(answer, kill):
    if answer.status == BROKEN:  # Only requests that the killed worker held may break.
        return answer.started < kill.at + 1 and answer.ended > kill.at - 1
    return answer.status in ((200, 304) if answer.path == "/robots.txt" else (200, 304, 503))


def _by_phase(answers, starts):
    shares = {name: [] for name in starts}
    for answer in answers:
        begun = [name for name, start in starts.items() if start <= answer.ended]
        shares[begun[-1] if begun else "cold start"].append(answer)
    return shares


def _phases(answers, starts):
    figures = {}
    for name, share in _by_phase(answers, starts).items():
        seconds = [answer.ended - answer.started for answer in share] or [0]
        figures[f"Answers, {name}"] = (
            f"{_tally(Counter(answer.status for answer in share))}; "
            f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.1f} s"
        )
    return figures


def _tally(counts):
    return ", ".join(f"{key}: {count:,}" for key, count in counts.most_common())
