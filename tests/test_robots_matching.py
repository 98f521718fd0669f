"""The app's matching, which is built for speed, against the RFC's rule as it is written."""

from random import Random

import pytest

from tests.crawler import ORIGIN, listed
from tests.declare import register_list

# Each in its usual spelling, for which Google and the RFC agree.
PIECES = ["a", "b", "ab", "A", "/", "/", "?", "=", ".x", "+", "(", "%3F", "%2F", "%C3%BC"]


def matches(rule, path):
    if rule in ("", "$"):
        return rule == "" or path == ""
    if rule[0] == "*":
        return any(matches(rule[1:], path[skipped:]) for skipped in range(len(path) + 1))
    return path[:1] == rule[0] and matches(rule[1:], path[1:])


def is_allowed(path, allow, disallow):
    """The match with the most octets is used, Allow wins a tie, and no match allows."""
    found = [(len(rule), rule in allow) for rule in allow + disallow if matches(rule, path)]
    return max(found, default=(0, True))[1]


@pytest.mark.parametrize("seed", range(4))
def test_random_rules_close_what_the_rfc_closes(seed, settings):
    rng = Random(seed)

    def text(pieces, most):
        return "/p" + "".join(rng.choices(pieces, k=rng.randint(0, most)))

    def rules():
        count = rng.choice([0, 1, 3, 10, 40])
        return [text(PIECES + ["*"] * 5, 6) + rng.choice(["", "", "$"]) for _ in range(count)]

    paths = list(dict.fromkeys(text(PIECES, 7) for _ in range(150)))
    register_list(*paths, "/open/")
    closed = 0
    for _ in range(40):
        allow, disallow = rules(), rules()
        settings.SITEMAPS_ROBOTS = {"*": {"allow": allow, "disallow": disallow}}
        expected = [ORIGIN + path for path in paths if is_allowed(path, allow, disallow)]
        assert listed() == [*expected, f"{ORIGIN}/open/"], (allow, disallow)
        closed += len(paths) - len(expected)
    assert 0.1 < closed / (40 * len(paths)) < 0.9
