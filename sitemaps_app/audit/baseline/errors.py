"""Say why a baseline cannot be read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ...formats.values import one_line

NOT_A_SITEMAP = "Give the index, robots.txt or a sitemap; perhaps a login or an error page came"
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@")


class BaselineError(Exception):
    """The baseline cannot be read in full. The message names the file and the cause."""


class UnreadableError(Exception):
    """A file cannot be read. The message gives the cause, to follow the file's name."""


@contextmanager
def name_file_in_errors(file: object, index: object = None) -> Iterator[None]:
    """Turn an UnreadableError into a BaselineError that names the file, and any index above it."""
    try:
        yield
    except UnreadableError as error:
        where = f"{file}, which {index} lists" if index else str(file)
        where = _CREDENTIALS.sub("", where)
        raise BaselineError(f"{one_line(where)}: {one_line(str(error))}") from None
