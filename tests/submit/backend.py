"""A task backend whose worker is the test."""

import json
from importlib import import_module

import django
from django.utils.module_loading import import_string

FRAMEWORK = "django.tasks" if django.VERSION >= (6, 0) else "django_tasks"
import_module(f"{FRAMEWORK}.signals")  # It makes the framework follow a change of TASKS.


class Queue(list):
    def work(self):
        while self:
            path, args, kwargs = json.loads(self.pop(0))
            import_string(path).call(*args, **kwargs)


class Backend(import_string(f"{FRAMEWORK}.backends.base.BaseTaskBackend")):
    queue = None

    def enqueue(self, task, args, kwargs):
        self.validate_task(task)
        self.queue.append(json.dumps([task.module_path, args, kwargs]))
