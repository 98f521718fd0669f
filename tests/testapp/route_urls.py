"""Every kind of URL pattern that reverse() can fill."""

from django.conf.urls.i18n import i18n_patterns
from django.urls import include, path, re_path, register_converter
from django.urls.converters import IntConverter, SlugConverter
from django.utils.functional import lazy
from django.utils.translation import get_language

from tests.testapp.urls import view


class Year(IntConverter):
    regex = "[0-9]{4}"

    def to_url(self, value):
        return f"{value:04d}"


class Even(IntConverter):
    def to_url(self, value):
        if value % 2:
            raise ValueError("odd")
        return str(value)


class Lower(SlugConverter):
    def to_url(self, value):
        return value.lower()


class Either(SlugConverter):
    regex = "a|ab|[0-9]+"


class Day(SlugConverter):
    regex = "[0-9]{4}/[0-9]{2}/[0-9]{2}"

    def to_url(self, value):
        return value.strftime("%Y/%m/%d")


for converter in (Year, Even, Lower, Either, Day):
    register_converter(converter, f"test_{converter.__name__.lower()}")

translated = lazy(lambda: {"de": "bücher/<slug:a>/"}.get(get_language(), "books/<slug:a>/"), str)
shop = [path("item/<str:a>/", view, name="item")]
mall = [path("shop/", include((shop, "shop")))]

urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("int/<int:a>/", view, name="int"),
    path("str/<str:a>/", view, name="str"),
    path("slug/<slug:a>", view, name="slug"),
    path("uuid/<uuid:a>/", view, name="uuid"),
    path("path/<path:a>", view, name="path"),
    path("year/<test_year:a>/", view, name="year"),
    path("even/<test_even:a>/", view, name="even"),
    path("lower/<test_lower:a>/", view, name="lower"),
    path("either/<test_either:a>/", view, name="either"),
    path("day/<test_day:a>/", view, name="day"),
    path("two/<int:a>/<slug:b>/", view, name="two"),
    path("joined/<slug:a>-<int:b>/", view, name="joined"),
    path("touching/<int:a><slug:b>/", view, name="touching"),
    path("a & {ü}?/<str:a>.html", view, name="literal"),
    path("extra/<slug:a>/", view, {"b": 2}, name="extra"),
    path("twin/number/<int:a>/", view, name="twin"),
    path("twin/slug/<slug:a>/", view, name="twin"),
    path("twin/year/<test_year:b>/", view, name="twin"),
    re_path(r"^named/(?P<a>[a-z]{1,3})/$", view, name="named"),
    re_path(r"^unnamed/([0-9]+)/(\w+)/$", view, name="unnamed"),
    re_path(r"^optional/(?P<a>\w+)/(?:page-(?P<b>[0-9]+)/)?$", view, name="optional"),
    re_path(r"^open/(?P<a>[a-z]+)", view, name="open"),
    re_path(r"^empty/(?P<a>.*)$", view, name="empty"),
    re_path(r"^ahead/(?P<a>(?!ab)\w+)/$", view, name="ahead"),
    re_path(r"^choice/(?P<a>a|ab|7)/$", view, name="choice"),
    path("first/", include((shop, "shop"), namespace="first")),
    path("second/", include((shop, "shop"), namespace="second")),
    path("mall/<int:b>/", include((mall, "mall"))),
    *i18n_patterns(path(translated(), view, name="translated")),
    path("<path:a>", view, name="root"),
]
