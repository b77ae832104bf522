"""Refusing work that would not fit, while there is still memory to say so."""

from pathlib import Path

from fastevals.errors import InputError

ALWAYS_FITS = 64 << 20


def require(size: float, what: str, way_out: str) -> None:
    if size > ALWAYS_FITS and size > (free := available()):
        raise InputError(
            f"{what} would need about {size / 1e9:.1f} GB more memory, "
            f"and {max(free, 0) / 1e9:.1f} GB is free. {way_out}"
        )


def available() -> int:
    """What the machine, the container and the process's own limits all still allow."""
    import psutil

    room = [psutil.virtual_memory().available, *_room_in_container()]
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for limit, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - size)
    return int(min(room))


def _room_in_container(cgroup: Path = Path("/sys/fs/cgroup")) -> list[int]:
    try:
        cap = int((cgroup / "memory.max").read_text())
        usage = dict(line.split() for line in (cgroup / "memory.stat").read_text().splitlines())
        return [cap - int(usage["anon"])]  # cached files give way
    except (OSError, ValueError, KeyError):  # no cgroup, or its cap is "max"
        return []
