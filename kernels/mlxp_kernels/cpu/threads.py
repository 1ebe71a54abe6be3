"""The one threading layer: kernels that release the GIL, on threads that live for one call.

Numba's own layers abort under concurrent callers or die after `fork`. With no pool there is
nothing for callers to share, for a child process to inherit, or to spin beside BLAS.
"""

import contextlib
import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import joblib
import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

# Work is estimated in nanoseconds of one core.
_WORTH_A_THREAD = 400_000  # several times what starting one costs
_NOTICEABLE = 50_000_000  # longer jobs leave the caller's thread free to hear Ctrl-C

_NEVER_STOP = np.zeros(1, np.uint8)
_worker = threading.local()


def count_threads(n_jobs: int | None, work: float) -> int:
    """How many threads a job gets. None and -1 mean all that are allowed, -2 all but one."""
    if work < 2 * _WORTH_A_THREAD or n_jobs == 1 or hasattr(_worker, "stop"):
        return 1
    allowed = _count_cores(frozenset(os.sched_getaffinity(0) if sys.platform == "linux" else ()))
    allowed = min(allowed, getattr(_worker, "share", allowed))
    if n_jobs is None or n_jobs < 0:
        # joblib and Dask give a worker its share through OMP_NUM_THREADS.
        share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        if share.isdecimal() and int(share) > 0:
            allowed = min(allowed, int(share))
        n_jobs = allowed + 1 + (n_jobs or -1)
    return max(1, min(n_jobs, allowed, int(work // _WORTH_A_THREAD)))


@contextlib.contextmanager
def thread_share(n_threads: int) -> Iterator[None]:
    """Let this thread's jobs have no more than `n_threads`, whatever they ask for."""
    earlier, _worker.share = getattr(_worker, "share", sys.maxsize), n_threads
    try:
        yield
    finally:
        _worker.share = earlier


@functools.lru_cache(maxsize=1)
def _count_cores(affinity: frozenset[int]) -> int:
    """joblib knows of affinity and of a container's quota, but takes 0.1 ms to look them up."""
    return int(joblib.cpu_count())


def run[Item, Result](
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    work: float,
    *,
    calls_blas: bool = False,
) -> list[Result]:
    """`[task(item) for item in items]` on threads. An error or Ctrl-C stops them all."""
    n_threads = min(len(items), count_threads(n_jobs, work))
    if hasattr(_worker, "stop") or (n_threads <= 1 and work < _NOTICEABLE):
        return [task(item) for item in items]

    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    pending = iter(range(len(items)))
    taking = threading.Lock()
    stop = np.zeros(1, np.uint8)

    def drain() -> None:
        _worker.stop = stop
        try:
            while not stop[0]:
                with taking:
                    index = next(pending, None)
                if index is None:
                    break
                results[index] = task(items[index])
        except BaseException as error:
            errors.append(error)
            stop[0] = 1
        finally:
            del _worker.stop

    caller_works = work < _NOTICEABLE
    threads = [threading.Thread(target=drain, daemon=True) for _ in range(n_threads - caller_works)]
    with serial_blas() if calls_blas and n_threads > 1 else contextlib.nullcontext():
        try:
            for thread in threads:
                thread.start()
            if caller_works:
                drain()
            for thread in threads:
                while thread.is_alive():
                    thread.join(0.1)  # Windows does not deliver Ctrl-C to an endless wait.
        finally:
            stop[0] = 1
    if errors:
        raise errors[0]
    return results


def chunks(
    count: int, unit: int, n_jobs: int | None, work: float, most: int = 2**62
) -> list[range]:
    """Cut `count` items into ranges for `run`: whole units, about `most` at most, and brief."""
    n_threads = count_threads(n_jobs, work)
    n_chunks = n_threads * math.ceil(max(count / max(most, 1), work / _NOTICEABLE, 1) / n_threads)
    size = unit * math.ceil(count / (unit * n_chunks))
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def block_bytes() -> int:
    """How much of a table to work on at a time: it should stay in a core's share of the caches."""
    return 2**22


def stop_flag() -> NDArray[np.uint8]:
    """What a long kernel passes to `is_set`. Once it is, nobody reads the kernel's results."""
    return getattr(_worker, "stop", _NEVER_STOP)


@intrinsic
def is_set(typing: Any, flag: Any) -> Any:
    """Read a `stop_flag` afresh; the compiler would hoist a plain read out of its loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = context.make_array(flag)(context, builder, args[0]).data
        value = builder.load_atomic(address, "monotonic", 1)
        return builder.icmp_unsigned("!=", value, value.type(0))

    return types.boolean(flag), emit


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # one entry for each running job; all are the first job's limiter


@functools.cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes milliseconds, which a solver cannot spend on every pass."""
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own)

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS has one thread count for the whole process, so the last job to end restores it."""
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limits = _blas_limits.pop()
            if not _blas_limits:
                limits.restore_original_limits()
