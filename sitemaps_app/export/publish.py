"""Bring a target up to date, in an order that leaves a whole sitemap wherever it stops."""

from collections.abc import Iterator
from hashlib import sha256

from . import manifest
from .manifest import Manifest
from .snapshot import Snapshot
from .target import Target


def read_manifest(target: Target) -> Manifest:
    data = target.read(manifest.NAME, manifest.MAX_BYTES + 1)
    return Manifest({}, {}) if data is None else manifest.load(data)


def publish(snapshot: Snapshot, target: Target, *, with_gzip: bool) -> Iterator[tuple[str, str]]:
    """Yield each file's name and what became of it."""
    earlier, earlier_dates = snapshot.earlier
    final = {name: digest for name, digest in earlier.items() if snapshot.spares(name)}
    yield from ((name, "kept") for name in final)
    due = set()
    for name, data in snapshot.files(with_gzip=with_gzip):
        final[name] = sha256(data).hexdigest()
        if earlier.get(name) == final[name] and target.size(name) == len(data):
            yield name, "unchanged"
        else:
            due.add(name)

    if due:
        # Should this run be killed, the next knows which files are ours, and trusts none of these.
        target.write(manifest.NAME, manifest.dump({**earlier, **dict.fromkeys(due)}, earlier_dates))
        for name, data in snapshot.files(with_gzip=with_gzip):
            if name in due:
                target.write(name, data)
                yield name, "written"
    for name in sorted(earlier.keys() - final.keys()):
        target.delete(name)
        yield name, "removed"
    dates = {name: date for name, date in (earlier_dates | snapshot.dates).items() if name in final}
    if due or (final, dates) != snapshot.earlier:
        target.write(manifest.NAME, manifest.dump(final, dates))
    target.remove_drafts()
