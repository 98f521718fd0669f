import json
import os
from hashlib import sha256
from itertools import count
from pathlib import Path

import pytest
from django.core.cache import cache
from django.core.files.storage import InMemoryStorage, storages

from sitemaps_app import Source, register
from sitemaps_app.sources import registry
from tests.ahead.commands import register_breakable, register_overflowing, run
from tests.ahead.exported import MANIFEST, assert_as_served, contents, undated, urls_in
from tests.crawler import ORIGIN, File, listed
from tests.examples import blocks
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, unseen, upto, urls

LEGAL = f"{ORIGIN}/legal/"
XML = {"sitemap.xml"} | {
    f"sitemap-{name}.xml" for name in ("page-1", "page-2", "page-3", "page", "list-1", "list")
}


@pytest.fixture
def export(tmp_path):
    return lambda *arguments: run("sitemap_export", tmp_path, *arguments)


def stamps(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.iterdir()}


def test_it_writes_the_bytes_that_the_views_serve(pages, export, tmp_path):
    result = export()
    assert (result.tally, result.warnings, result.error) == ({"written": 8}, "", None)
    files = contents(tmp_path)
    assert set(files) == {*XML, "sitemap.css", MANIFEST}
    assert_as_served(files)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o644}


def test_gzip_adds_spellings_and_a_run_without_it_removes_them(pages, export, tmp_path):
    export("--gzip")
    files = contents(tmp_path)
    assert {name for name in files if name.endswith(".gz")} == {f"{name}.gz" for name in XML}
    assert_as_served(files)
    assert export().tally == {"unchanged": 8, "removed": 7}


def test_it_neither_reads_nor_fills_the_sites_cache(pages, export, tmp_path, spy):
    listed()
    with unseen():
        add([26])
    spy.calls.clear()
    export()
    assert spy.calls == []
    assert urls_in(contents(tmp_path)) == [*urls(upto(26)), LEGAL]


def test_nothing_changes_when_no_source_is_registered(pages, export, tmp_path):
    export()
    before = contents(tmp_path)
    registry.sources.clear()
    assert "No sitemap source is registered" in export().error
    assert contents(tmp_path) == before


def test_unchanged_files_are_not_touched(pages, export, tmp_path):
    export()
    before = stamps(tmp_path)
    assert export().tally == {"unchanged": 8}
    assert stamps(tmp_path) == before
    Page.objects.filter(pk=12).delete()
    export()
    changed = {name for name, stamp in stamps(tmp_path).items() if stamp != before[name]}
    assert changed == {"sitemap-page-2.xml", "sitemap-page.xml", "sitemap.xml", MANIFEST}


def test_a_deleted_or_truncated_file_is_restored(pages, export, tmp_path):
    export()
    before = contents(tmp_path)
    (tmp_path / "sitemap-page-1.xml").unlink()
    (tmp_path / "sitemap.xml").write_text("<sitemapin")
    assert export().tally == {"written": 2, "unchanged": 6}
    assert contents(tmp_path) == before


def test_it_removes_its_own_files_and_no_others(pages, export, tmp_path):
    others = {"index.html": b"a", "sitemap-legacy.xml": b"b", "sitemap-page-9.xml": b"c"}
    for name, data in others.items():
        (tmp_path / name).write_bytes(data)
    export()
    Page.objects.filter(pk__gt=20).delete()
    del registry.sources["list"]
    lines = export("-v2").out.splitlines()
    assert [line.split() for line in lines[-5:-1]] == [
        ["written", "sitemap.xml"],
        *(["removed", f"sitemap-{name}.xml"] for name in ("list-1", "list", "page-3")),
    ]
    assert others.items() <= contents(tmp_path).items()


@pytest.mark.usefixtures("small_files")
def test_overflows_are_settled(export, tmp_path, log):
    expected = register_overflowing()
    assert export().error is None
    assert "overflowed" in log.errors[0]
    files = contents(tmp_path)
    assert urls_in(files) == urls_in(files, "sitemap-wide.xml") == expected
    assert len(files) == len(File(files["sitemap.xml"]).locs) + 4


@pytest.mark.parametrize("timeout", [0, 3600])
@pytest.mark.usefixtures("large")
def test_the_index_lists_just_what_was_written_while_rows_come_and_go(export, tmp_path, timeout):
    add(upto(40))

    def location(page):
        if page.pk == 10 and Page.objects.filter(pk=25).exists() and next(visits):
            Page.objects.filter(pk__range=(21, 30)).delete()
            add(range(41, 51))
        return page.get_absolute_url()

    visits = count()  # The first is the sample's.
    register(Page, limit=10, location=location, timeout=timeout)
    assert export().error is None
    files = contents(tmp_path)
    assert urls_in(files) == urls_in(files, "sitemap-page.xml")
    assert urls_in(files) == urls([*upto(20), *range(31, 51)])


def test_a_second_export_to_the_same_directory_is_refused(export, tmp_path):
    second = []

    def items():
        if not second:
            second.append(None)
            second.append(export())
        return ["/legal/"]

    register(type("Legal", (Source,), {"items": lambda self: items()}))
    assert export().error is None
    assert "another export to it is still running" in second[1].error
    assert urls_in(contents(tmp_path)) == [LEGAL]
    assert export().error is None


class Killed(BaseException):
    pass


@pytest.mark.parametrize("goes_back", [False, True], ids=["same-data", "data-goes-back"])
def test_a_run_killed_at_any_step_leaves_a_whole_sitemap(pages, tmp_path, monkeypatch, goes_back):
    steps_left = None

    def mortal(function):
        def step(path, *arguments, **keywords):
            nonlocal steps_left
            if steps_left is not None and Path(path).is_relative_to(tmp_path):
                steps_left -= 1
                if steps_left < 0:
                    raise Killed
            return function(path, *arguments, **keywords)

        return step

    def set_rows(keys):
        Page.objects.all().delete()
        add(keys, updated_at=NOON)

    monkeypatch.setattr(Path, "replace", mortal(Path.replace))
    monkeypatch.setattr(os, "remove", mortal(os.remove))
    old, new = list(upto(25)), [*range(2, 21), *range(31, 45)]
    for steps in count():
        folder = tmp_path / str(steps)
        set_rows(old)
        run("sitemap_export", folder)
        first = contents(folder)
        set_rows(new)
        steps_left = steps
        try:
            run("sitemap_export", folder)
            break
        except Killed:
            pass
        finally:
            steps_left = None
        files = contents(folder)
        for name in ("sitemap.xml", "sitemap-page.xml"):
            assert set(urls_in(files, name)) >= set(urls(range(2, 21)))

        if goes_back:
            set_rows(old)
        run("sitemap_export", folder)
        run("sitemap_export", tmp_path / f"clean-{steps}")
        files, clean = (
            contents(folder),
            first if goes_back else contents(tmp_path / f"clean-{steps}"),
        )
        assert json.loads(files.pop(MANIFEST))["files"] == {
            name: sha256(data).hexdigest() for name, data in files.items()
        }
        assert {name: undated(data) for name, data in files.items()} == {
            name: undated(data) for name, data in clean.items() if name != MANIFEST
        }
    assert steps == 8  # Two manifests, three sections, the source's address, the index, a removal.


@pytest.mark.parametrize("fault", ["items", "one section"])
def test_a_failing_source_keeps_its_files_and_its_place_in_the_index(
    pages, export, tmp_path, log, fault
):
    broken = register_breakable()
    export("--gzip")
    before = {name: data for name, data in contents(tmp_path).items() if "keys" in name}
    broken.update(["items"] if fault == "items" else [3, *range(11, 21)])
    Page.objects.filter(pk__lte=10).delete()
    add(range(26, 36))
    for _ in range(2):
        result = export("--gzip")
        assert "'keys'" in result.error
        assert result.tally["kept"] == len(before) == 8
        files = contents(tmp_path)
        assert before.items() <= files.items()
        keys = [f"{ORIGIN}/k/{key}/" for key in upto(25)]
        assert urls_in(files) == [*urls(range(11, 36)), LEGAL, *keys]

    broken.clear()
    assert export("--gzip").error is None
    assert_as_served(contents(tmp_path))


def test_a_source_that_fails_from_the_start_is_left_out(pages, export, tmp_path, log):
    register_breakable().update(range(11, 21))
    assert "'keys'" in export().error
    assert urls_in(contents(tmp_path)) == [*urls(upto(25)), LEGAL]


@pytest.mark.parametrize("fault", [["items"], range(11, 21)])
def test_nothing_changes_when_every_source_fails(export, tmp_path, log, fault):
    broken = register_breakable()
    export()
    before = stamps(tmp_path)
    broken.update(fault)
    assert "keeps its earlier files" in export().error
    assert stamps(tmp_path) == before


def test_nothing_changes_when_the_index_itself_fails(pages, export, tmp_path, log, settings):
    export()
    before = stamps(tmp_path)
    settings.SITEMAPS_EXTRA = [f"/extra-{n}.xml" for n in range(50_000)]
    assert "The sitemap index failed" in export().error
    assert stamps(tmp_path) == before


def test_the_manifest_gives_each_files_digest(pages, export, tmp_path):
    export()
    files = contents(tmp_path)
    manifest = json.loads(files.pop(MANIFEST))
    digests = {name: sha256(data).hexdigest() for name, data in files.items()}
    dates = {f"sitemap-page-{part}.xml": NOON.isoformat() for part in (1, 2, 3)}
    assert manifest == {"version": 1, "files": digests, "dates": dates}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_documented_manifest_is_read(export, tmp_path, encoding):
    [text] = blocks("docs/performance.md", "The manifest", "json")
    (tmp_path / MANIFEST).write_text(text.replace("{", '{"note": 1,', 1), encoding, newline="\r\n")
    (tmp_path / "sitemap-products-1.xml").touch()
    register(Page)
    assert export().tally == {"written": 3, "removed": 2}
    assert set(contents(tmp_path)) == {"sitemap.xml", "sitemap-page.xml", "sitemap.css", MANIFEST}


def listing(name, digest=None):
    return json.dumps({"version": 1, "files": {name: digest}}).encode()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b'{"version": 1, "files": {"sitemap.x', "not JSON"),
        pytest.param(b"[" * 100_000, "not JSON", id="deep"),
        (b"[]", '"version"'),
        (b'{"version": "1", "files": {}}', '"version"'),
        (b'{"version": true, "files": {}}', '"version"'),
        (b'{"version": 2, "entries": []}', "Upgrade"),
        (b'{"version": 1, "files": ["sitemap.xml"]}', '"files"'),
        (listing("sitemap.xml", 5), "digest"),
        (listing("../sitemap.xml"), "no export writes"),
        (listing("sitemap-a/../../sitemap.xml"), "no export writes"),
        (listing("sitemap-a\\..\\..\\sitemap.xml"), "no export writes"),
        (listing("sitemap.xml\n"), "no export writes"),
        (listing("index.html"), "no export writes"),
        (listing(""), "no export writes"),
        (listing("ABSOLUTE"), "no export writes"),
    ],
)
def test_a_bad_manifest_is_refused_and_nothing_changes(pages, tmp_path, data, reason):
    folder, outside = tmp_path / "out", tmp_path / "sitemap.xml"
    folder.mkdir()
    outside.touch()
    (folder / "index.html").touch()
    (folder / MANIFEST).write_bytes(data.replace(b"ABSOLUTE", bytes(outside)))
    before = stamps(folder)
    error = run("sitemap_export", folder).error
    assert reason in error
    assert f"In {folder}, {MANIFEST}" in error
    assert stamps(folder) == before
    assert outside.exists()


def test_a_huge_manifest_is_refused(export, tmp_path):
    with (tmp_path / MANIFEST).open("wb") as file:
        file.truncate(2**32)
    assert "larger than" in export().error


def test_a_link_is_replaced_and_what_it_points_to_is_not(pages, tmp_path):
    folder, outside = tmp_path / "out", tmp_path / "other.xml"
    folder.mkdir()
    outside.write_text("mine")
    (folder / "sitemap-page-1.xml").symlink_to(outside)
    assert run("sitemap_export", folder).error is None
    assert outside.read_text() == "mine"


def test_a_source_name_that_the_checks_refuse_writes_nothing(export, tmp_path):
    add([1])
    register(Page, name="../up")
    assert "manage.py check" in export().error
    assert contents(tmp_path) == {}


def test_several_origins_need_base_url(pages, export, tmp_path, settings):
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://other.test"]
    assert f"--base-url {ORIGIN}" in export().error
    export("--base-url", "https://Other.test/")
    assert urls_in(contents(tmp_path))[:1] == urls([1], "https://other.test")


@pytest.mark.parametrize("typed", ["a/b", "a/b/", " ./a/b ", "~/a/b"])
def test_the_directory_as_people_type_it(tmp_path, monkeypatch, typed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run("sitemap_export", typed).error is None
    assert (tmp_path / "a/b/sitemap.xml").exists()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "either a directory or --storage"),
        ([""], "either a directory or --storage"),
        (["out", "--storage", "default"], "either a directory or --storage"),
        (["s3://bucket"], "use --storage"),
        (["--storage", "s3"], "default, staticfiles"),
        (["a-file"], "a-file is a file's name"),
        (["out/sitemap.xml"], "Give the directory"),
    ],
)
def test_a_wrong_place_is_refused(tmp_path, monkeypatch, arguments, advice):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a-file").touch()
    assert advice in run("sitemap_export", *arguments).error
    assert [path.name for path in tmp_path.iterdir()] == ["a-file"]


def test_a_storage_that_does_not_overwrite(pages, use_storage):
    use_storage("django.core.files.storage.InMemoryStorage")
    assert run("sitemap_export", "--storage", " Sitemaps ").warnings == ""
    Page.objects.filter(pk=1).delete()
    assert "missing for a moment" in run("sitemap_export", "--storage", "sitemaps").warnings
    cache.clear()
    files = contents(storages["sitemaps"])
    assert len(files) == 9
    assert_as_served(files)


class RenamingStorage(InMemoryStorage):
    def get_available_name(self, name, max_length=None):
        return f"upload-{name}"


def test_a_storage_that_renames_files_is_refused(pages, use_storage):
    use_storage(f"{__name__}.RenamingStorage")
    assert "keeps names" in run("sitemap_export", "--storage", "sitemaps").error
    assert contents(storages["sitemaps"]) == {}
