from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from sitemaps_app import Video, register
from tests import examples
from tests.crawler import ORIGIN, crawl, section
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, urls

REQUIRED = {"thumbnail_loc": "/t.jpg", "title": "T", "description": "D", "content_loc": "/v.mp4"}
WRITTEN = {**REQUIRED, "thumbnail_loc": f"{ORIGIN}/t.jpg", "content_loc": f"{ORIGIN}/v.mp4"}


def videos(*changes):
    """What is written for a page whose videos each differ so from the least that is valid."""
    add([702], image="t.jpg")
    register(Page, name="films", videos=lambda page: [Video(**REQUIRED | c) for c in changes])
    [item] = section("/sitemap-films-1.xml").items
    return item.videos


def test_every_tag_is_written_in_the_schemas_order():
    [video] = videos(
        {
            "live": False,
            "allow_platforms": ["web", "tv"],
            "uploader": "Studio",
            "uploader_info": "/studio/?a=1&b=2",
            "requires_subscription": False,
            "deny_countries": ["de", "AT"],
            "family_friendly": True,
            "tags": ["one", "two"],
            "publication_date": NOON,
            "view_count": 0,
            "rating": 4.5,
            "expiration_date": date(2040, 1, 8),
            "duration": timedelta(hours=1, minutes=17, seconds=57),
            "player_loc": "//player.test/7",
        }
    )
    assert datetime.fromisoformat(video["publication_date"]) == NOON
    assert list(video.items()) == [
        *WRITTEN.items(),
        ("player_loc", "https://player.test/7"),
        ("duration", "4677"),
        ("expiration_date", "2040-01-08"),
        ("rating", "4.5"),
        ("view_count", "0"),
        ("publication_date", video["publication_date"]),
        ("tag", ["one", "two"]),
        ("family_friendly", "yes"),
        ("restriction", "DE AT"),
        ("restriction@relationship", "deny"),
        ("requires_subscription", "no"),
        ("uploader", "Studio"),
        ("uploader@info", f"{ORIGIN}/studio/?a=1&b=2"),
        ("platform", "web tv"),
        ("platform@relationship", "allow"),
        ("live", "no"),
    ]


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ({"duration": 28_800}, {"duration": "28800"}),
        ({"duration": 90.2}, {"duration": "90"}),
        ({"rating": 0}, {"rating": "0.0"}),
        ({"rating": Decimal("5.0")}, {"rating": "5.0"}),
        ({"family_friendly": False}, {"family_friendly": "no"}),
        ({"tags": "only one"}, {"tag": ["only one"]}),
        ({"allow_countries": "gb"}, {"restriction": "GB", "restriction@relationship": "allow"}),
        ({"deny_platforms": [" TV"]}, {"platform": "tv", "platform@relationship": "deny"}),
        ({"tags": [], "allow_countries": [], "uploader": "", "player_loc": ""}, {}),
    ],
    ids=str,
)
def test_values_as_people_give_them(given, written):
    assert videos(given) == [WRITTEN | written]


def test_text_and_tags_past_their_limits_are_shortened():
    text = "&" * 3000
    tags = [str(n) for n in range(40)]
    [video] = videos({"title": text, "description": text, "uploader": text, "tags": tags})
    assert [len(video[name]) for name in ("title", "description", "uploader")] == [100, 2048, 255]
    assert video["tag"] == tags[:32]


@pytest.mark.parametrize(
    "bad",
    [
        {"duration": 0},
        {"duration": timedelta(hours=9)},
        {"duration": "long"},
        {"rating": 5.1},
        {"rating": float("nan")},
        {"view_count": -1},
        {"publication_date": "yesterday"},
        {"family_friendly": "perhaps"},
        {"allow_countries": ["Germany"]},
        {"allow_platforms": ["fridge"]},
        {"player_loc": "javascript:play()"},
    ],
    ids=str,
)
def test_a_bad_optional_value_costs_only_its_tag(bad, log):
    assert videos(bad) == [WRITTEN]
    [line] = log.warnings
    assert "films" in line
    assert "702" in line


@pytest.mark.parametrize(
    "lack",
    [
        {"thumbnail_loc": None},
        {"thumbnail_loc": ""},
        {"title": " \x00"},
        {"description": None},
        {"content_loc": None},
        {"content_loc": "/p/702/"},  # The page is not its own video.
        {"content_loc": "rtsp://stream.test/7"},
    ],
    ids=repr,
)
def test_a_video_that_lacks_a_required_part_costs_only_itself(lack, log):
    assert videos(lack, {}) == [WRITTEN]
    assert "films" in log.warnings[0]
    assert "702" in log.warnings[0]
    assert next(iter(lack)) in "".join(log.warnings)


def test_a_video_given_no_thumbnail_leaves_its_page_listed(log):
    add([1])
    register(Page, videos=lambda page: Video(title="T", description="D", content_loc="/v.mp4"))
    assert [(item.loc, item.videos) for item in crawl()] == [(f"{ORIGIN}/p/1/", [])]
    assert "thumbnail_loc" in log.warnings[0]


def test_the_docs_example():
    add([1], title="Film", text="About", image="t.jpg", slug="film", published_at=NOON)
    examples.run("docs/media.md", "Videos", Film=Page)
    [item] = crawl()
    [video] = item.videos
    assert [item.loc] == urls([1])
    assert video["thumbnail_loc"] == f"{ORIGIN}/media/t.jpg"
    assert video["content_loc"] == "https://cdn.example.org/films/film.mp4"
    assert (video["title"], video["description"], video["restriction"]) == (
        "Film",
        "About",
        "DE AT",
    )
