"""What only a process of our own may do: set its threads, take its signals, and end it."""

import atexit
import ctypes
import gc
import os
import signal
import sys
import threading
from typing import NoReturn

from fastevals.cli import console
from fastevals.cli.app import BAD_INPUT, run
from fastevals.errors import being_read, listing

INTERRUPTED = 130

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def main() -> NoReturn:
    _end_on_interrupt()
    # Imports make many objects and no garbage, so frequent collections only cost time.
    gc.set_threshold(200_000)
    # The work is spread over our own threads, and an idle BLAS pool spins.
    for variable in _BLAS_THREADS:
        os.environ.setdefault(variable, "1")

    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        _keep_freed_memory(libc)
        libc.signal(signal.SIGABRT, _explain_abort)

    # Registered first, this runs after every library's clean-up, and skips only the interpreter's
    # slow teardown. Everything we print is flushed at once.
    status = 1
    atexit.register(lambda: os._exit(status))

    status = run(sys.argv[1:])
    sys.exit(status)


def _keep_freed_memory(libc: ctypes.CDLL) -> None:
    """Tell glibc to keep freed memory, or each batch's arrays would be faulted in anew.

    Few arenas also keep the address space small, as `ulimit -v` needs.
    """
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.mallopt(_M_ARENA_MAX, 2)


@ctypes.CFUNCTYPE(None, ctypes.c_int)  # type: ignore[untyped-decorator]
def _explain_abort(_: int) -> None:
    """Say why Polars aborted: a damaged page claimed an impossible size.

    Python's own signal handlers never run then.
    """
    if files := list(dict.fromkeys(being_read)):
        console.tell(
            f"Error: Cannot read {listing(files)}: a file is damaged, or memory ran out. "
            "Restore it or leave it out. With --threads 1, only that file is named."
        )
        os._exit(BAD_INPUT)


def _end_on_interrupt() -> None:
    """End the process on Ctrl-C, even inside a long native call.

    Python runs handlers only between the main thread's bytecodes, so another thread listens.

    Ending at any moment is safe: a folder's run is replaced whole or not at all.
    """
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # a background job
        return
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told)
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))

    def listen() -> None:
        while signal.SIGINT not in os.read(heard, 64):
            pass
        os._exit(INTERRUPTED)

    threading.Thread(target=listen, daemon=True).start()
