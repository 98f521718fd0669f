"""Read, replace and delete an export's files in a Django storage."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.core.files import locks
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage

_TEMPORARY_NAME = ".sitemap-export-{}.tmp"


class ExportStorage:
    """Wrap a Django storage, to replace files under their own names as safely as it allows."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.deleted_first: set[str] = set()  # Files that could not be overwritten.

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
            # Write and then rename, so that neither a reader nor a crash sees half a file.
            temporary = storage.save(
                _TEMPORARY_NAME.format(secrets.token_hex(8)), ContentFile(data)
            )
            Path(storage.path(temporary)).replace(storage.path(name))
            return
        if storage.get_available_name(name) != name and storage.exists(name):
            self.deleted_first.add(name)
            storage.delete(name)
        saved = storage.save(name, ContentFile(data))
        if saved != name:
            storage.delete(saved)
            raise OSError(f"the storage renamed {name} to {saved}; use one that keeps names")

    def delete(self, name: str) -> None:
        self.storage.delete(name)

    def remove_temporary_files(self) -> None:
        """Delete the temporary files that killed runs left behind."""
        if isinstance(self.storage, FileSystemStorage):
            for temporary in Path(self.storage.location).glob(_TEMPORARY_NAME.format("*")):
                temporary.unlink(missing_ok=True)
