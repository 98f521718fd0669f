"""A Django storage whose files are replaced under their own names, as safely as it allows."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.core.files import locks
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage

_DRAFT = ".sitemap-export-{}.tmp"


class Target:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.gaps: set[str] = set()  # Files that had to be deleted before they could be replaced.

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuse to share a directory with another export, whose files and manifest would mix."""
        with ExitStack() as stack:
            is_free = True
            if isinstance(self.storage, FileSystemStorage):
                with suppress(OSError):  # It may not exist yet, and Windows and NFS cannot lock it.
                    folder = os.open(self.storage.location, os.O_RDONLY)
                    stack.callback(os.close, folder)
                    is_free = locks.lock(folder, locks.LOCK_EX | locks.LOCK_NB)
            if not is_free:
                raise OSError("another export to it is still running; try again when it has ended")
            yield

    def read(self, name: str, most: int) -> bytes | None:
        with self._ignore_missing(name), self.storage.open(name) as file:
            return bytes(file.read(most))
        return None

    def size(self, name: str) -> int | None:
        with self._ignore_missing(name):
            return self.storage.size(name)
        return None

    @contextmanager
    def _ignore_missing(self, name: str) -> Iterator[None]:
        """Suppress the error for a missing file.

        exists() is not asked first: in django-storages 1.14.4, file_overwrite makes it false.
        """
        try:
            yield
        except Exception as error:  # Azure and Google Cloud have errors of their own for it.
            if not isinstance(error, FileNotFoundError) and self.storage.exists(name):
                raise

    def write(self, name: str, data: bytes) -> None:
        storage = self.storage
        if isinstance(storage, FileSystemStorage):
            # It would write in place, where a reader or a crash finds half a file.
            draft = storage.save(_DRAFT.format(secrets.token_hex(8)), ContentFile(data))
            Path(storage.path(draft)).replace(storage.path(name))
            return
        if storage.get_available_name(name) != name and storage.exists(name):
            self.gaps.add(name)
            storage.delete(name)
        if (saved := storage.save(name, ContentFile(data))) != name:
            storage.delete(saved)
            raise OSError(f"the storage renamed {name} to {saved}; use one that keeps names")

    def delete(self, name: str) -> None:
        self.storage.delete(name)

    def remove_drafts(self) -> None:
        """Those of killed runs."""
        if isinstance(self.storage, FileSystemStorage):
            for draft in Path(self.storage.location).glob(_DRAFT.format("*")):
                draft.unlink(missing_ok=True)
