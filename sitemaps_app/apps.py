from importlib import import_module

from django.apps import AppConfig
from django.conf import settings
from django.core.checks import Tags, register
from django.utils.module_loading import autodiscover_modules, module_has_submodule

from . import checks
from .caching import receivers
from .sources import registry
from .submit import receivers as indexnow


class SitemapsAppConfig(AppConfig):
    name = "sitemaps_app"
    verbose_name = "Sitemaps"

    def ready(self) -> None:
        register(checks.check_settings, checks.TAG)
        register(checks.check_sources, checks.TAG)
        register(checks.check_start_up, checks.TAG)
        register(checks.check_urls, checks.TAG, Tags.urls)
        register(checks.check_cache_is_shared, checks.TAG, Tags.caches, deploy=True)

        receivers.RECEIVERS.extend(indexnow.RECEIVERS)
        autodiscover_modules("sitemaps")
        urlconf = getattr(settings, "ROOT_URLCONF", None)
        package = urlconf.rpartition(".")[0] if isinstance(urlconf, str) else ""
        if package and module_has_submodule(import_module(package), "sitemaps"):
            import_module(f"{package}.sitemaps")
        for registration in registry.sources.values():
            receivers.connect(registration)
