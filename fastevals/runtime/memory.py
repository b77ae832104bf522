"""Refusing work that would not fit, while there is still memory to say so."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastevals.errors import InputError

ALWAYS_FITS = 64 << 20
# For cgroup v2 and v1, by controller: the file of the limit, and the count of memory that is
# in use. Cached files are not in it, as they give way.
_CGROUPS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def require(size: float, what: str, way_out: str) -> None:
    if size > ALWAYS_FITS and size > (free := available()):
        raise InputError(
            f"{what} would need about {size / 1e9:.1f} GB more memory, "
            f"and {max(free, 0) / 1e9:.1f} GB is free. {way_out}"
        )


@contextmanager
def explained() -> Iterator[None]:
    """Refuse work that outgrew the memory where no `require` foresaw it."""
    try:
        yield
    except MemoryError:
        raise InputError(
            "Memory ran out. Give the run more, or ask for fewer slices, models, metrics or "
            "--threads."
        ) from None


def available() -> int:
    """Return the bytes that the machine, the container and the process's limits all still allow."""
    import psutil

    room = [psutil.virtual_memory().available, *_room_in_cgroups()]
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for limit, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - size)
    return int(min(room))


def _room_in_cgroups(root: Path = Path("/")) -> Iterator[int]:
    """Yield the free bytes under our cgroup and each one above it.

    psutil reads none, and Dask only the topmost.
    """
    ours = root / "proc/self/cgroup"
    for line in ours.read_text().splitlines() if ours.exists() else ():
        _, controller, path = line.split(":", 2)
        for group in (Path(path), *Path(path).parents) if controller in _CGROUPS else ():
            folder = root / "sys/fs/cgroup" / controller / group.relative_to("/")
            limit, used = _CGROUPS[controller]
            with suppress(OSError, ValueError, KeyError):  # not mounted, or the limit is "max"
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(counts[used])
