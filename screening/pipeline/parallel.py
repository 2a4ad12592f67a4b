"""Work on many files at once. Decoders and ONNX Runtime release the interpreter lock, so threads are enough."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from screening.models.runtime import cores

A = TypeVar("A")
B = TypeVar("B")
_MAX_WORKERS = 8  # each may hold one full-size image


def in_order(function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Like `map`, on every core, with only a few items in flight."""
    workers = min(cores(), _MAX_WORKERS)
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[B]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 8 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
