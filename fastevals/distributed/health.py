"""Whether a cluster can do the work, and what to say when it cannot."""

import pkgutil
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

from distributed import Client, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from fastevals.errors import InputError

CONNECT_SECONDS = 5.0  # for a scheduler to answer, and for its first worker to appear
REJOIN_SECONDS = 60.0  # for a worker to appear when all were lost in mid-run
SCALE_SECONDS = 600.0  # for a worker that the client's cluster has asked for

_MUST_MATCH = ("fastevals", "polars")
_CLOSED = "The connection to the Dask scheduler is closed. Check the cluster, and run again."


def await_a_worker(client: Client, seconds: float) -> None:
    if client.status != "running":
        raise InputError(_CLOSED)
    if not _has_worker(client, seconds):
        is_scaling = bool(getattr(client.cluster, "plan", None))
        if not (is_scaling and _has_worker(client, SCALE_SECONDS)):
            address = client.scheduler.address
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start some: dask worker {address}"
            )


def _has_worker(client: Client, seconds: float) -> bool:
    with suppress(TimeoutError):
        client.wait_for_workers(1, timeout=seconds)
        return True
    return False


def check_versions(client: Client) -> None:
    for package in _MUST_MATCH:
        # The question is put in the standard library's terms, as they may lack ours.
        name = f"{package}:__version__"
        ours = pkgutil.resolve_name(name)
        answers = client.run(pkgutil.resolve_name, name, on_error="return")
        found = {f"worker at {address}": answer for address, answer in answers.items()}
        found["scheduler"] = None
        with suppress(ImportError, AttributeError):
            found["scheduler"] = client.run_on_scheduler(pkgutil.resolve_name, name)
        for who, theirs in found.items():
            if theirs != ours:
                has = f"{package} {theirs}" if isinstance(theirs, str) else f"no {package}"
                raise InputError(
                    f"The Dask {who} has {has}, and this machine has {ours}. "
                    "Install the same version on the scheduler, on every worker and here."
                )


@contextmanager
def explained() -> Iterator[None]:
    """Turn the cluster's own failures into InputError."""
    try:
        yield
    except KilledWorker:
        raise InputError(
            "One task ended several Dask workers in turn, most likely for lack of memory. "
            "Give each worker more, or fewer threads."
        ) from None
    except (CancelledError, ClosedClientError, CommClosedError):
        raise InputError(_CLOSED) from None
