"""Carry a story's notes from its process to the tests."""

import json
from pathlib import Path

from tests.scratch_site import run_site

FILE = "notes.json"


def keep(notes):
    Path(FILE).write_text(json.dumps(notes), encoding="utf-8")


def run_story(name, folder, files, *, apps, **settings):
    # Making the tables straight from the models saves hundreds of migrations.
    labels = [app.rpartition(".")[2] for app in apps]
    labels += [f"wagtail{label}" for label in ("core", *labels)]
    fill = f"import tests.contrib.stories.{name}"
    run_site(
        folder, files, apps=apps, fill=fill, MIGRATION_MODULES=dict.fromkeys(labels), **settings
    )
    return json.loads((folder / FILE).read_text(encoding="utf-8"))
