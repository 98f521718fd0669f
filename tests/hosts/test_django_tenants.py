"""Real django-tenants on PostgreSQL, with a web server, a worker and one Redis for all tenants."""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import permutations
from urllib.parse import urlsplit

import pytest

from tests.crawler import File
from tests.examples import ROOT, blocks
from tests.hosts.tools import exported
from tests.soak.servers import Server, free_port, redis_server, wait_for
from tests.submit.services import IndexNow

POSTGRES_URL = os.environ.get("POSTGRES_URL")
if not (POSTGRES_URL and shutil.which("redis-server")):
    pytest.skip("needs POSTGRES_URL and Redis: see .ci/services", allow_module_level=True)

import psycopg  # noqa: E402
import redis  # noqa: E402

KEY = "0123456789abcdef"
WWW = "https://www.example.com"
LISTED = ("acme", "bolt")


class Site:
    def __init__(self, folder, stack, *, in_subfolders, key_function):
        self.folder, self.in_subfolders = folder, in_subfolders
        self.indexnow = stack.enter_context(IndexNow(lambda url: KEY))
        redis_url = f"redis://127.0.0.1:{stack.enter_context(redis_server(folder / 'log')).port}"
        self.redis = stack.enter_context(redis.Redis.from_url(redis_url))
        self.queue = stack.enter_context(redis.Redis.from_url(f"{redis_url}/1"))
        name, server = f"tenants_{secrets.token_hex(4)}", urlsplit(POSTGRES_URL)
        with psycopg.connect(POSTGRES_URL, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        self.sql = stack.enter_context(psycopg.connect(POSTGRES_URL, dbname=name, autocommit=True))

        database = {"NAME": name, "USER": server.username, "HOST": server.hostname}
        database |= {"PORT": server.port, "ENGINE": "django_tenants.postgresql_backend"}
        if key_function:  # The smallest pool, which a build must not wait for.
            database["OPTIONS"] = {"pool": {"min_size": 1, "timeout": 5}}
        cache = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": redis_url}
        if key_function:
            cache["KEY_FUNCTION"] = "django_tenants.cache.make_key"
        settings = {
            "DATABASES": {"default": database},
            "CACHES": {"default": cache},
            "RQ_QUEUES": {"default": {"URL": f"{redis_url}/1"}},
            "SITEMAPS_BASE_URL": WWW if in_subfolders else list(map(self.root, LISTED)),
            "SITEMAPS_INDEXNOW_KEY": KEY,
        }
        if in_subfolders:
            settings["TENANT_SUBFOLDER_PREFIX"] = "clients"
            settings["MIDDLEWARE"] = ["django_tenants.middleware.TenantSubfolderMiddleware"]
        lines = [f"{name} = {value!r}" for name, value in settings.items()]
        text = "\n".join(["from tests.hosts.tenants.settings import *", *lines])
        (folder / "open_site.py").write_text(text)
        (folder / "walled_site.py").write_text(
            f"{text}\nMIDDLEWARE += ['tests.hosts.middleware.login_wall']"
        )
        self.env = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(folder)]),
            "DJANGO_SETTINGS_MODULE": "open_site",
            "INDEXNOW_ENDPOINT": f"{self.indexnow.url}/indexnow",
        }
        subprocess.run([sys.executable, "-m", "tests.hosts.tenants.fill"], env=self.env, check=True)
        self.port = free_port()
        command = [sys.executable, "-m", "django", "runserver", "--noreload", str(self.port)]
        stack.enter_context(Server(command, self.port, folder / "log", self.env))

    def root(self, name):
        return f"{WWW}/clients/{name}" if self.in_subfolders else f"https://{name}.example.com"

    def own(self, name, slug=None):
        return [f"{self.root(name)}/products/{slug or f'of-{name}'}/"]

    def set_slugs(self, prefix):
        """With no signal, so that what is cached stays."""
        for name in (*LISTED, "core"):
            self.sql.execute(f"UPDATE {name}.shop_product SET slug = '{prefix}-{name}'")

    def manage(self, *arguments, status=0):
        command = [sys.executable, "-m", "django", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def manage_each(self, *arguments):
        for extra in [["--base-url", self.root(n)] for n in LISTED] if self.in_subfolders else [[]]:
            self.manage(*arguments, *extra)

    def work(self):
        """Until the queue is done. With --burst, RQ now and then takes a minute to exit."""
        command = [sys.executable, "-m", "django", "rqworker", "--job-class", "django_tasks_rq.Job"]
        jobs = self.queue.llen("rq:queue:default")
        with subprocess.Popen(command, env=self.env) as worker:
            try:
                wait_for(lambda: self.queue.zcard("rq:finished:default") == jobs, "the jobs", 60)
            finally:
                worker.kill()

    def get(self, url):
        parts = urlsplit(url)
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            headers = {"Host": parts.netloc, "X-Forwarded-Proto": "https"}
            connection.request("GET", f"{parts.path}?{parts.query}", headers=headers)
            response = connection.getresponse()
            assert response.status == 200, url
            return response.read()

    def crawl(self, name):
        index = File(self.get(f"{self.root(name)}/sitemap.xml"))
        return [url for file in index.locs for url in File(self.get(file)).locs]

    def assert_cached_with_own_rows(self):
        self.set_slugs("changed")
        assert [self.crawl(name) for name in LISTED] == list(map(self.own, LISTED))
        self.set_slugs("of")


@pytest.fixture(
    scope="module",
    params=[(False, False), (False, True), (True, False), (True, True)],
    ids=["hosts", "hosts, key function", "subfolders", "subfolders, key function"],
)
def running(request, tmp_path_factory):
    in_subfolders, key_function = request.param
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("tenants")
        yield Site(folder, stack, in_subfolders=in_subfolders, key_function=key_function)


@pytest.fixture
def tenants(running):
    running.redis.flushall()
    running.set_slugs("of")
    running.indexnow.batches.clear()
    return running


def test_live_requests_in_any_order(tenants):
    for order in permutations([*LISTED, "core"]):
        tenants.redis.flushall()
        for name in order:
            tenants.get(f"{tenants.root(name)}/sitemap.xml")
            found = File(tenants.get(f"{tenants.root(name)}/sitemap-product-1.xml")).locs
            is_listed = tenants.in_subfolders or name in LISTED
            assert found == tenants.own(name if is_listed else "acme")
        tenants.assert_cached_with_own_rows()


def test_building_ahead(tenants):
    tenants.manage_each("sitemap_build", "--force")
    tenants.assert_cached_with_own_rows()


def test_a_workers_build(tenants):
    tenants.manage_each("sitemap_build", "--enqueue")
    tenants.work()
    tenants.assert_cached_with_own_rows()


def test_the_manuals_commands(tenants, tmp_path):
    [lines] = blocks("docs/hosts.md", "Tenants", "sh")
    line = lines.splitlines()[tenants.in_subfolders].replace("/var/www/acme", str(tmp_path))
    assert "Sitemap files: " in tenants.manage(*shlex.split(line)[2:])


def test_exporting_even_behind_a_login_wall(tenants, tmp_path):
    for name, settings in zip(LISTED, ["open_site", "walled_site"], strict=True):
        where = ["--base-url", tenants.root(name), "--settings", settings]
        printed = tenants.manage("sitemap_export", tmp_path, *where)
        assert exported(tmp_path) == tenants.own(name)
        assert ("302 Found" in printed) == (settings == "walled_site")


def test_checking(tenants):
    printed = tenants.manage("sitemap_check", "--strict", "--base-url", tenants.root("bolt"))
    assert "Checked 1 entry and 1 page" in printed


def test_an_unknown_tenant_is_an_error(tenants, tmp_path):
    where = ["--base-url", tenants.root("nobody")]
    assert "404" in tenants.manage("sitemap_export", tmp_path, *where, status=1)


def test_a_request_keeps_its_schema_after_work_for_another_tenant(tenants):
    url = f"{tenants.root('bolt')}/build/?url={tenants.root('acme')}/sitemap.xml"
    assert tenants.get(url) == b"of-bolt bolt"


def test_a_save_refreshes_its_tenant_and_tells_indexnow_of_no_other(tenants):
    tenants.crawl("bolt")
    tenants.get(f"{tenants.root('bolt')}/rename/new/")
    assert tenants.crawl("bolt") == tenants.own("bolt", "new")
    assert tenants.crawl("acme") == tenants.own("acme")
    tenants.work()
    assert tenants.indexnow.urls == tenants.own("bolt") + tenants.own("bolt", "new")


def test_a_save_for_another_tenant_is_sent_as_that_tenants(tenants):
    tenants.get(f"{tenants.root('acme')}/rename/bolt/new/")
    tenants.work()
    old = [] if tenants.in_subfolders else tenants.own("bolt")  # It was read under acme's folder.
    assert tenants.indexnow.urls == old + tenants.own("bolt", "new")


def test_tenant_command_still_exports_for_a_host_that_is_no_tenants(tenants, tmp_path):
    front = "https://front.example.org"
    command = ["tenant_command", "sitemap_export", tmp_path, "--schema=bolt", "--base-url", front]
    assert "built without that request" in tenants.manage(*command)
    assert exported(tmp_path) == [f"{front}/products/of-bolt/"]
