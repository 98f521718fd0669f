"""A class for each package that the scenario runs beside, set up as its own README says."""

import os

from django.db import models


class Package:
    module = ""  # The test is skipped unless this can be imported.
    apps = ()
    middleware = ()
    settings = {}
    servers = ()  # The variables of `.ci/services` that it needs.
    loads_whole_rows = False  # If so, a write to any column makes the sitemaps stale.

    def start(self):
        """Do what a settings module would, besides settings."""

    def urlpatterns(self):
        return []

    def product_model(self, base):
        class Product(base):
            pass

        return Product

    def items(self, model):
        return model.objects.filter(live=True)


class Cachalot(Package):
    module = "cachalot"
    apps = ("cachalot",)


class Cacheops(Package):
    module = "cacheops"
    apps = ("cacheops",)
    servers = ("REDIS_URL",)

    @property
    def settings(self):
        return {
            "CACHEOPS_REDIS": os.environ["REDIS_URL"].rpartition("/")[0] + "/15",
            "CACHEOPS_PREFIX": lambda query: str(os.getpid()),
            "CACHEOPS": {"packages.*": {"ops": "all", "timeout": 3600}},
        }


class CacheopsInATransaction(Cacheops):
    middleware = ("tests.hosts.holding.in_a_transaction",)
    servers = ("REDIS_URL", "POSTGRES_URL")


class Cte(Package):
    module = "django_cte"

    def items(self, model):
        from django_cte import CTE, with_cte

        cte = CTE(super().items(model))
        return with_cte(cte, select=cte.queryset())

    loads_whole_rows = True


class DebugToolbar(Package):
    module = "debug_toolbar"
    apps = ("django.contrib.staticfiles", "debug_toolbar")
    middleware = ("debug_toolbar.middleware.DebugToolbarMiddleware",)
    settings = {
        "DEBUG": True,
        "INTERNAL_IPS": ["127.0.0.1"],
        "STATIC_URL": "static/",
        "TEMPLATES": [
            {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}
        ],
    }

    def urlpatterns(self):
        from debug_toolbar.toolbar import debug_toolbar_urls

        return debug_toolbar_urls()


class Mptt(Package):
    module = "mptt"
    apps = ("mptt",)
    loads_whole_rows = True

    def product_model(self, base):
        from mptt.models import MPTTModel, TreeForeignKey

        class Product(MPTTModel, base):
            parent = TreeForeignKey("self", models.CASCADE, null=True, related_name="children")

            class MPTTMeta:
                order_insertion_by = ["slug"]

        return Product


class Pgactivity(Package):
    module = "pgactivity"
    apps = ("pgactivity",)
    middleware = ("pgactivity.middleware.ActivityMiddleware",)
    servers = ("POSTGRES_URL",)


class Pghistory(Package):
    module = "pghistory"
    apps = ("pghistory", "pgtrigger")
    middleware = ("pghistory.middleware.HistoryMiddleware",)
    settings = {"PGTRIGGER_INSTALL_ON_MIGRATE": True}  # As the shop has no migrations.
    servers = ("POSTGRES_URL",)

    def product_model(self, base):
        import pghistory

        return pghistory.track()(super().product_model(base))


class Pgtrigger(Package):
    module = "pgtrigger"
    apps = ("pgtrigger",)
    settings = {"PGTRIGGER_INSTALL_ON_MIGRATE": True}
    servers = ("POSTGRES_URL",)

    def product_model(self, base):
        import pgtrigger

        class Product(base):
            class Meta:
                triggers = [pgtrigger.SoftDelete(name="soft_delete", field="live")]

        return Product


class Polymorphic(Package):
    module = "polymorphic"
    apps = ("polymorphic",)
    loads_whole_rows = True

    def product_model(self, base):
        from polymorphic.models import PolymorphicModel

        class Article(PolymorphicModel, base):
            pass

        class Product(Article):
            def get_absolute_url(self):
                return f"/products{super().get_absolute_url()}"

        self.parent = Article
        return Product

    def items(self, model):
        return super().items(self.parent)


class Safedelete(Package):
    module = "safedelete"
    apps = ("safedelete",)

    def product_model(self, base):
        from safedelete.models import SafeDeleteModel

        class Product(SafeDeleteModel, base):
            pass

        return Product


class Sentry(Package):
    module = "sentry_sdk"

    def start(self):
        import sentry_sdk

        # With no DSN, it traces everything and sends nothing.
        sentry_sdk.init(dsn="", traces_sample_rate=1.0)


class SentryCacheSpans(Sentry):
    middleware = ("tests.hosts.holding.in_a_transaction",)
    servers = ("POSTGRES_URL",)
    cache = {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "LOCATION": "cache"}
    settings = {"CACHES": {"default": cache, "sitemaps": cache}}

    def start(self):
        import sentry_sdk
        from sentry_sdk.integrations.django import DjangoIntegration

        integration = DjangoIntegration(cache_spans=True)
        sentry_sdk.init(dsn="", traces_sample_rate=1.0, integrations=[integration])


class Silk(Package):
    module = "silk"
    apps = ("silk",)
    middleware = ("silk.middleware.SilkyMiddleware",)


class SimpleHistory(Package):
    module = "simple_history"
    apps = ("simple_history",)
    middleware = ("simple_history.middleware.HistoryRequestMiddleware",)

    def product_model(self, base):
        from simple_history.models import HistoricalRecords

        class Product(base):
            history = HistoricalRecords()

        return Product


PACKAGES = {
    name: value()
    for name, value in list(globals().items())
    if isinstance(value, type) and issubclass(value, Package) and value.module
}
