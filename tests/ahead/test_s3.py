"""The export through django-storages, to moto's S3 server on 127.0.0.1."""

import gzip
import os
from uuid import uuid4

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import storages

from tests.ahead.commands import register_breakable, run
from tests.ahead.exported import assert_as_served, contents, urls_in
from tests.crawler import ORIGIN
from tests.examples import blocks
from tests.testapp.models import Page


@pytest.fixture(scope="module")
def endpoint():
    pytest.importorskip("storages")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(endpoint, use_storage, monkeypatch):
    """Makes the docs' storage, with a bucket of its own, and returns it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    documented = {}
    exec(*blocks("docs/performance.md", "To S3"), documented)
    alias = documented["STORAGES"]["sitemaps"]

    def make(*, exists=True, **options):
        local = {"endpoint_url": endpoint, "region_name": "us-east-1", "bucket_name": uuid4().hex}
        keys = {"access_key": "made-up", "secret_key": "made-up"}
        use_storage(alias["BACKEND"], **{**alias["OPTIONS"], **local, **keys, **options})
        if exists:
            storages["sitemaps"].bucket.create()
        return storages["sitemaps"]

    return make


def export(*arguments):
    return run("sitemap_export", "--storage", "sitemaps", *arguments)


def test_the_bucket_gets_the_served_bytes_and_their_types(pages, bucket):
    storage = bucket()
    assert export("--gzip").tally == {"written": 15}
    assert_as_served(contents(storage))
    index, packed, style = (
        storage.bucket.Object(name) for name in ("sitemap.xml", "sitemap.xml.gz", "sitemap.css")
    )
    assert index.content_type in ("application/xml", "text/xml")
    assert index.cache_control == "public, max-age=3600"
    assert (packed.content_type, packed.content_encoding) == (index.content_type, "gzip")
    assert gzip.decompress(packed.get()["Body"].read()) == index.get()["Body"].read()
    assert style.content_type == "text/css"


@pytest.mark.parametrize("overwrites", [True, False])
def test_a_later_run_writes_only_changes(pages, bucket, overwrites):
    storage = bucket(location="maps", file_overwrite=overwrites)
    storage.save("sitemap-legacy.xml", ContentFile(b"mine"))
    export()
    assert export().tally == {"unchanged": 8}
    Page.objects.filter(pk__gt=19).delete()
    result = export()
    assert result.tally == {"written": 3, "unchanged": 4, "removed": 1}
    assert ("file_overwrite" in result.warnings) is not overwrites
    files = contents(storage)
    assert files.pop("sitemap-legacy.xml") == b"mine"
    assert len(files) == 8
    assert_as_served(files)


def test_a_storage_that_says_no_file_exists(pages, bucket, monkeypatch):
    """As django-storages 1.14.4 does with file_overwrite."""
    storage = bucket()
    monkeypatch.setattr(type(storage), "exists", lambda self, name: False)
    export()
    Page.objects.filter(pk__gt=19).delete()
    assert export().tally == {"written": 3, "unchanged": 4, "removed": 1}


def test_a_failing_source_keeps_its_objects(pages, bucket, log):
    storage, broken = bucket(), register_breakable()
    export()
    broken.add("items")
    assert export().tally == {"unchanged": 8, "kept": 4}
    assert urls_in(contents(storage))[-1] == f"{ORIGIN}/k/25/"


def test_a_missing_bucket_is_explained(pages, bucket):
    bucket(exists=False)
    error = export().error
    assert error.startswith("Could not export to the storage 'sitemaps'")
    assert "NoSuchBucket" in error
