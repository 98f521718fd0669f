"""Path converters. What they refuse falls through to the site's later URL patterns."""

from django.utils.crypto import constant_time_compare

from ..building.addresses import Address, parse_address
from ..conf.settings import INDEXNOW_KEY_PATTERN, indexnow_key
from ..sources import registry


class AddressConverter:
    regex = "[^/]{1,250}"

    def to_python(self, value: str) -> Address:
        if address := parse_address(value):
            return address
        raise ValueError(value)

    def to_url(self, value: str) -> str:
        return value


class SourceConverter(AddressConverter):
    def to_python(self, value: str) -> Address:
        if value in registry.sources:
            return Address(registry.sources[value])
        raise ValueError(value)


class KeyConverter:
    regex = INDEXNOW_KEY_PATTERN

    def to_python(self, value: str) -> str:
        if constant_time_compare(value, indexnow_key() or ""):
            return value
        raise ValueError

    def to_url(self, value: str) -> str:
        return value
