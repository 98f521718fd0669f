import shlex
from subprocess import PIPE, Popen

from django.core.management import CommandError
from django.utils import timezone

from sitemaps_app import register
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.examples import blocks
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

PAGE = "docs/submitting.md"
# Has the shell hand each command to the test, which has the database and the local servers.
FORWARD = 'python() { printf "%s\\t" "$@"; echo; read -r status; return "$status"; }\n'


def test_the_commands_in_the_docs(run, indexnow, google):
    register_list("/a/", name="products", lastmod=timezone.now())
    google.properties = {"sc-domain:site.test": "siteFullUser"}
    scripts = blocks(PAGE, "From cron", "sh")
    commands = (block for block in blocks(PAGE, language="sh") if block not in scripts)
    for line in "".join(commands).splitlines():
        if line.startswith("python manage.py "):
            assert run(*shlex.split(line, comments=True)[2:])
    assert set(indexnow.urls) == {f"{ORIGIN}/a/"}
    assert list(google.submitted["sc-domain:site.test"]) == [f"{ORIGIN}/sitemap.xml"]


def test_the_script_for_cron(run, indexnow, tmp_path):
    [script] = blocks(PAGE, "From cron", "sh")
    assert "/var/lib/indexnow" in script
    script = FORWARD + script.replace("/var/lib/indexnow", str(tmp_path / "indexnow"))

    def cron():
        indexnow.batches.clear()
        with Popen(["sh", "-c", script], stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as shell:
            for line in shell.stdout:
                try:
                    run(*line.strip().split("\t")[1:])
                except CommandError:
                    print(1, file=shell.stdin)
                else:
                    print(0, file=shell.stdin)
        return shell.returncode, sorted(indexnow.urls)

    add([1, 2])
    register(Page)
    assert cron() == (0, [])
    add([3])
    Page.objects.filter(pk=1).delete()
    indexnow.next.append((403, ""))
    assert cron() == (1, [])
    assert cron() == (0, urls([1, 3]))
    assert cron() == (0, [])
