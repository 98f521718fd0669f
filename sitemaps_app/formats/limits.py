"""State the limits of the sitemap protocol and of Google's extensions."""

MAX_ENTRIES = 50_000
MAX_BYTES = 52_428_800
MAX_NEWS_ENTRIES = 1_000
MAX_IMAGES = 1_000
MAX_FEED_ENTRIES = 5_000  # The app's own limit, as a feed is made in memory.
# The schema allows 2,048 characters, but the protocol's text says "less than".
MAX_URL_LENGTH = 2_047
MIN_URL_LENGTH = 12
