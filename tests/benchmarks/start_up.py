"""`python -m tests.benchmarks.start_up`: what the app adds to `django.setup()`."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.examples import ROOT

APPS, MODELS, ROUNDS = [f"app{number}" for number in range(10)], 60, 15
MODEL = """

class Item{number}(models.Model):
    slug = models.SlugField(unique=True)
    title = models.CharField(max_length=100)
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self):
        return self.title

    def heading(self):
        return " ".join(word.capitalize() for word in self.title.split())

    def get_absolute_url(self):
        return reverse("item", kwargs={{"slug": self.slug}})
"""
SOURCE = """
from sitemaps_app import register

from .models import Item0

register(Item0, name=__package__, lastmod="updated_at")
"""
CONTRIB = ["admin", "auth", "contenttypes", "messages", "sessions", "staticfiles"]
SET_UP = """
import json, re, sys, time
sys.path[:0] = {paths!r}
import django
from django.conf import settings

database = {{"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
settings.configure(INSTALLED_APPS={apps!r}, DATABASES={{"default": database}})
django.setup()
kilobytes = re.search(r"VmRSS:\\s+(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([time.process_time(), int(kilobytes) / 1024]))
"""


def write_apps(folder):
    """Each has a models.py of about 900 lines, and one source."""
    models = "from django.db import models\nfrom django.urls import reverse\n"
    models += "".join(MODEL.format(number=number) for number in range(MODELS))
    for app in APPS:
        (folder / app).mkdir()
        for name, code in {"__init__": "", "models": models, "sitemaps": SOURCE}.items():
            (folder / app / f"{name}.py").write_text(code)


def set_up(folder, apps):
    """Return the processor time and the megabytes of a new process, once Django is set up."""
    code = SET_UP.format(paths=[str(folder), str(ROOT)], apps=apps)
    # -E, so that bytecode is written and read as in production, whatever the environment says.
    return json.loads(subprocess.check_output([sys.executable, "-E", "-c", code]))


def main(folder):
    write_apps(folder)
    print("What the app adds to django.setup(), in processor time. Target: under 0.15 s and 10 MB.")
    for label, contrib in {"With the admin": CONTRIB, "Without it": []}.items():
        apps = [*(f"django.contrib.{name}" for name in contrib), *APPS]
        pairs = [
            (set_up(folder, apps), set_up(folder, [*apps, "sitemaps_app"])) for _ in range(ROUNDS)
        ]
        seconds, megabytes = (median(on[i] - off[i] for off, on in pairs) for i in (0, 1))
        base = median(off[0] for off, _ in pairs)
        print(f"{label:20}{seconds:.3f} s  {megabytes:.1f} MB  (on top of {base:.2f} s)")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
