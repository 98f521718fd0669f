"""A few seconds of cold builds beside ordinary pages, in each set-up of tests/hosts/setups.py."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.hosts.setups import SETUPS
from tests.soak.crawlers import Crawler, Record, read_pages
from tests.soak.judge import Judge

CRAWLERS = 4


def run(site, name, seconds):
    """Return the figures and the faults found."""
    record, stop, connections = Record(), threading.Event(), 0

    def edit():
        """An editor's requests must leave no draft in the cache."""
        while not stop.wait(0.1):
            site.get("/sitemap-products-1.xml", Authorization="Basic eDp5")

    with site.serving(name), ThreadPoolExecutor(CRAWLERS + 2) as pool:
        tasks = [pool.submit(Crawler(site.port, record).run, stop) for _ in range(CRAWLERS)]
        tasks.append(pool.submit(edit))
        pages = pool.submit(read_pages, site.port, stop, timeout=30)
        try:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                for _ in range(10):
                    time.sleep(0.1)
                    connections = max(connections, site.connections())
                site.flush()
        finally:
            stop.set()
    for task in tasks:
        task.result()

    judge, public = Judge(record, f"http://127.0.0.1:{site.port}"), site.public_products(name)
    judge.validate_all()
    products = [{p for p in judge.pages(crawl) if "/products/" in p} for crawl in record.crawls]
    failed = [answer for answer in [*record.answers, *pages.result()] if answer.status != 200]
    wrong = [answer for answer in failed if not site.is_refusal(answer.path, answer.status)]
    errors = [line for line in site.complaints() if not line.startswith("WARNING")]
    figures = {
        "Completed crawls": len(record.crawls),
        "Pages": f"{len(pages.result())}; slowest "
        f"{max(page.ended - page.started for page in pages.result()):.1f} s",
        "Crawlers told to come back": len(failed) - len(wrong),
        "Most database connections": connections,
    }
    faults = {
        "Invalid files": len(judge.invalid),
        "Crawls with the wrong rows": sum(each != public for each in products),
        "Failed pages and files": len(wrong),
        "Errors in the log": len(errors),
        "Connections beyond the limit": max(connections - (SETUPS[name].connections or 1000), 0),
    }
    return figures, faults, [*judge.invalid, *wrong, *errors]
