"""One run under one web server: what happens when, and what must hold at the end."""

import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.core.cache import cache

from tests.project.expected import expected_paths
from tests.soak.crawlers import BROKEN, PAGE, Crawler, Record, read_pages
from tests.soak.faults import kill_in_mid_build
from tests.soak.judge import Judge
from tests.soak.servers import wait_for
from tests.soak.writer import Writer, count_views

CRAWLERS = 32
LONGEST_RECOVERY = 120


def run(web, redis, phase):
    """Return the figures and the faults found. Each phase lasts `phase` seconds or more."""
    record, writer, stop = Record(), Writer(), threading.Event()
    judge = Judge(record, f"http://127.0.0.1:{web.port}")
    at_start = expected_paths()
    wait_for(Crawler(web.port, Record()).crawl, "the workers to start", LONGEST_RECOVERY, pause=1)
    cache.clear()

    with ThreadPoolExecutor(CRAWLERS + 2) as pool:
        pages = pool.submit(read_pages, web.port, stop, timeout=60)
        tasks = [pool.submit(writer.run, stop)]
        for n in range(CRAWLERS):
            crawler = Crawler(web.port, record, accepts_gzip=n % 8 != 0, revalidates=n % 4 == 1)
            tasks.append(pool.submit(crawler.run, stop))
        try:
            starts = {"cold start": _hold(record, phase)}
            redis.stop()
            starts["Redis down"] = _hold(record, phase)
            redis.start()
            starts["Redis back, empty"] = _hold(record, phase)
            redis.pause()
            saves_before = writer.counts.total()
            starts["Redis paused"] = _hold(record, phase)
            saves_while_paused = writer.counts.total() - saves_before
            redis.resume()
            starts["Redis resumed"] = _hold(record, phase)
            killed_at = kill_in_mid_build(web)
            starts["worker killed"] = _hold(record, phase)
        finally:
            stop.set()
    for task in tasks:
        task.result()  # A save that failed, as any might with Redis down, is raised here.
    answers, crawls, stopped = list(record.answers), len(record.crawls), time.monotonic()

    at_end, last_crawler = Counter(expected_paths()), Crawler(web.port, record)
    caught_up = wait_for(
        lambda: (crawl := last_crawler.crawl()) and judge.pages(crawl) == at_end and crawl,
        "a crawl that matches the database exactly",
        LONGEST_RECOVERY,
        pause=0.5,
    )
    saves, crawls_beside, rebuilds = _beside_a_counter(last_crawler, phase)

    files = judge.validate_all()
    lost, doubled = judge.lost_and_doubled(at_start, writer.deleted)
    asked = [*record.answers, *pages.result()]
    unexpected = [answer for answer in asked if not _is_expected(answer, killed_at)]
    figures = {
        "Pages at the start": f"{len(at_start):,}",
        "Writes": _tally(writer.counts),
        "Writes while Redis was paused": f"{saves_while_paused}, in "
        f"{starts['Redis resumed'] - starts['Redis paused']:.0f} s",
        "Completed crawls": crawls,
        "Ordinary pages": _tally(Counter(page.status for page in pages.result())),
        "Length": f"{stopped - starts['cold start']:.0f} s",
        **_phases(answers, starts),
        "Exact again": f"{caught_up.ended - killed_at:.0f} s after the kill, at the latest",
        "Then a counter alone": f"{saves} saves in {phase:.0f} s, beside {crawls_beside} crawls",
        "Different files validated": files,
    }
    faults = {
        "Invalid files": len(judge.invalid),
        "Writes held up by the pause": int(saves_while_paused < 2),
        "Lost URLs": lost,
        "Doubled URLs": doubled,
        "Rebuilds for the counter": rebuilds,
        "500s and other wrong answers": len(unexpected),
    }
    return figures, faults, [*judge.invalid, *unexpected]


def _beside_a_counter(crawler, seconds):
    """The saves, the crawls and the builds while nothing changes but a counter."""

    def builds_of_a_crawl():
        before = settings.BUILDS.stat().st_size
        assert crawler.crawl()
        return settings.BUILDS.stat().st_size - before

    wait_for(lambda: not builds_of_a_crawl(), "a crawl that builds nothing", LONGEST_RECOVERY)
    builds = []
    with ThreadPoolExecutor(1) as pool:
        saves = pool.submit(count_views, seconds)
        while not saves.done():
            builds.append(builds_of_a_crawl())
            time.sleep(0.2)
    return saves.result(), len(builds), sum(builds)


def _hold(record, seconds):
    """Let a phase run, at least until it has served a large section. Returns when it began."""
    start = time.monotonic()
    time.sleep(seconds)
    wait_for(
        lambda: any(
            answer.started > start and answer.digest and "products" in answer.path
            for answer in record.answers
        ),
        "a section of products to be served",
        LONGEST_RECOVERY,
        pause=0.25,
    )
    return start


def _is_expected(answer, killed_at):
    if answer.status == BROKEN:  # Only requests that the killed worker held may break.
        return answer.started < killed_at + 1 and answer.ended > killed_at - 1
    may_wait = answer.path not in ("/robots.txt", PAGE)
    return answer.status in ((200, 304, 503) if may_wait else (200, 304))


def _by_phase(answers, starts):
    """Sort answers by the phase in which they were asked for."""
    shares = {name: [] for name in starts}
    for answer in answers:
        begun = [name for name, start in starts.items() if start <= answer.started]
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
