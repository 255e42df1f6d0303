"""Spreads batches of runs over this machine's cores, or over a Ray cluster."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import TypeVar

from ftlog.base.errors import CannotRunError

Result = TypeVar("Result")
Work = Callable[[Sequence[str]], Result]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_cores(work: Work[Result], batches: Sequence[Sequence[str]], workers: int) -> Iterator[Result]:
    if min(workers, len(batches)) == 1:
        yield from map(work, batches)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        min(workers, len(batches)), initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield from pool.map(work, batches)
    finally:
        pool.shutdown(cancel_futures=True)


def on_ray(work: Work[Result], batches: Sequence[Sequence[str]], address: str) -> Iterator[Result]:
    try:
        import ray
    except ImportError:
        raise CannotRunError("--ray needs Ray; run pipx install --force '.[ray]' in ftlog's source folder") from None
    if address.startswith("ray://") and not find_spec("grpc"):
        raise CannotRunError("a ray:// address needs Ray's client; run pip install 'ray[client]'")
    try:
        ray.init(address=address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise CannotRunError(f"cannot reach Ray at {address} ({error}); check the address") from None
    try:
        task = ray.remote(lambda batch: work(batch))
        for reference in [task.remote(batch) for batch in batches]:
            yield ray.get(reference)
    except ray.exceptions.RayError as error:
        last = str(error).strip().splitlines()[-1]
        raise CannotRunError(f"a Ray task failed ({last}); every node needs ftlog and the same folders") from None
    finally:
        ray.shutdown()
