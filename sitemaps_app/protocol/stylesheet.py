"""The one stylesheet. The app serves it itself, so that a site needs no static files."""

from importlib.resources import files


def stylesheet_bytes() -> bytes:
    return files(__package__).joinpath("sitemap.css").read_bytes()
