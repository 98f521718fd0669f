"""The words, pictures and clips that sample rows are made of."""

from pathlib import Path
from typing import NamedTuple

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage


class Ware(NamedTuple):
    singular: str
    en: str
    de: str
    fr: str
    outline: str  # An SVG path in a 100 by 100 box.


WARES = [
    Ware("bowl", "Bowls", "Schalen", "Bols", "M12 38h76q-2 30-26 36v4H38v-4Q14 68 12 38z"),
    Ware(
        "cup", "Cups", "Tassen", "Tasses", "M22 30h46v6c22-2 22 28 0 26v-6c13 1 13-15 0-14v34H22z"
    ),
    Ware("jug", "Jugs", "Krüge", "Pichets", "M24 16h40q-8 14 4 32t-4 38H36q-16-20-4-38t-8-32z"),
    Ware("plate", "Plates", "Teller", "Assiettes", "M6 46h88Q84 58 68 58v3H32v-3Q16 58 6 46z"),
    Ware("vase", "Vases", "Vasen", "Vases", "M40 10h20q-8 20 8 40t-6 40H38q-22-20-6-40t8-40z"),
]
GLAZES = {
    "amber": "#c98a2b",
    "blue": "#35629c",
    "green": "#4f8a68",
    "grey": "#7d8288",
    "plum": "#744468",
    "red": "#b0473a",
}
STYLES = ["Fluted", "Matt", "Ribbed", "Rustic", "Slim", "Speckled", "Stacking"]

# The title and text of the day's story.
STORY = {
    "en": ("{wares} out of the kiln, {day:%Y-%m-%d}", "The night's firing has cooled."),
    "de": ("{wares} aus dem Ofen, {day:%d.%m.%Y}", "Der Brand der Nacht ist abgekühlt."),
    "fr": ("{wares} à la sortie du four, {day:%d/%m/%Y}", "La cuisson de la nuit a refroidi."),
}

CLIPS = Path(__file__).parent / "clips"
FILMED_GLAZES = ["blue", "green", "red"]


def ware_for(number: int) -> Ware:
    return WARES[number % len(WARES)]


def glaze_for(number: int) -> str:
    return list(GLAZES)[number % len(GLAZES)]


def product_name(number: int) -> str:
    style = STYLES[number % len(STYLES)]
    return f"{style} {glaze_for(number)} {ware_for(number).singular} {number}"


def product_photo(number: int) -> str:
    return photo_name(ware_for(number).singular, glaze_for(number))


def photo_name(ware: str, glaze: str) -> str:
    return f"photos/{glaze}-{ware}.svg"


def clip_name(glaze: str) -> str:
    return f"clips/{glaze}.webm"


def store_media() -> None:
    """Put every photo and clip that a sample row can name into the site's storage."""
    for ware in WARES:
        for glaze, colour in GLAZES.items():
            _store(photo_name(ware.singular, glaze), _drawing(ware.outline, colour))
    for glaze in FILMED_GLAZES:
        _store(clip_name(glaze), (CLIPS / f"{glaze}.webm").read_bytes())


def _drawing(outline: str, colour: str) -> bytes:
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="400" height="400" viewBox="0 0 100 100">'
        f'<path d="M0 0h100v100H0z" fill="#f3eee6"/><path d="{outline}" fill="{colour}"/></svg>'
    ).encode()


def _store(name: str, content: bytes) -> None:
    if not default_storage.exists(name):
        default_storage.save(name, ContentFile(content))
