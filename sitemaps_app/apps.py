from django.apps import AppConfig, apps
from django.core.checks import Tags, register

from . import checks
from .cache.writes import start_watching
from .sources.discovery import discover
from .submit import receivers as indexnow


class SitemapsAppConfig(AppConfig):
    name = "sitemaps_app"
    verbose_name = "Sitemaps"

    def ready(self) -> None:
        for check in (checks.check_settings, checks.check_sources, checks.check_start_up):
            register(checks.guarded(check), checks.TAG)
        register(checks.guarded(checks.check_urls), checks.TAG, Tags.urls)
        register(checks.guarded(checks.check_cache_is_shared), checks.TAG, Tags.caches, deploy=True)
        for check in (checks.check_base_url_is_set, checks.check_crawlers_are_allowed):
            register(checks.guarded(check), checks.TAG, deploy=True)
        start_watching()

        # A sitemaps.py may load the URLconf, and the admin's URLs are fixed from then on. So it is
        # imported once every app is ready, a moment for which Django has no signal.
        *_, last = apps.get_app_configs()
        if last is self:
            _find_sources()
            return
        own_ready = last.ready

        def ready() -> None:
            last.ready = own_ready  # type: ignore[method-assign]
            own_ready()
            _find_sources()

        last.ready = ready  # type: ignore[method-assign]


def _find_sources() -> None:
    discover()
    indexnow.connect()
