from textwrap import dedent

SOURCE = """
from sitemaps_app import Source, register

@register
class {name}(Source):
    def items(self):
        return ["/{name}/"]
"""
KEY = "0123456789abcdef"
BLOG = {
    "blog/models.py": """
        from django.db import models

        class Post(models.Model):
            def get_absolute_url(self):
                return f"/posts/{self.pk}/"
    """,
    "blog/sitemaps.py": """
        from blog.models import Post
        from sitemaps_app import register

        register(Post)
    """,
}
WRITE = """
    import sitemaps_app.submit.tasks, sitemaps_app.tasks  # As Celery and task workers do.
    from blog.models import Post

    Post.objects.create(pk=1).save()
    Post.objects.create(pk=2).delete()
"""


def warned(code, words, fill=""):
    """Keywords for `run_site`, whose site must then give this warning and no other of the app's."""
    check = f"""
from django.core.checks import run_checks

[warning] = run_checks(tags=["sitemaps_app"])
assert warning.id == "sitemaps_app.{code}" and {words!r} in str(warning), warning
"""
    return {
        "fill": check + dedent(fill),
        "SILENCED_SYSTEM_CHECKS": [f"sitemaps_app.{code}"],
        "LOGGING": {"version": 1, "loggers": {"sitemaps_app": {"level": "CRITICAL"}}},
    }
