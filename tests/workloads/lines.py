"""Python whose stacks are known. The first argument names the function to run."""

import os
import sys
import threading
import time
import zlib
from typing import Any, Callable, Dict, Iterator

SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 1


def repeat(work: Callable[[], object]) -> None:
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        work()


class Two:
    def lines(self) -> None:
        # Turns of one length could fall in step with the sampling, and skew the shares.
        numbers = range(50_000 + time.monotonic_ns() % 100_000)
        sum(numbers)  # line:one
        sum(numbers), sum(numbers), sum(numbers)  # line:three


def ratio() -> None:
    repeat(Two().lines)


async def task() -> None:
    import asyncio

    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        Two().lines()
        await asyncio.sleep(0)


def in_task() -> None:
    import asyncio

    asyncio.run(task())


def forked() -> None:
    repeat(lambda: sum(range(1000)))
    if os.fork() == 0:
        ratio()
    else:
        os.wait()


def save(data: bytes) -> None:
    packed = zlib.compress(data)  # line:compress
    with open("packed", "wb") as file:
        file.write(packed * 40)  # line:write


def saving() -> None:
    data = os.urandom(100_000)
    repeat(lambda: save(data))


def saving_in_threads() -> None:
    idle = threading.Event()
    threading.Thread(target=saving).start()
    for _ in range(50):
        threading.Thread(target=idle.wait, daemon=True).start()
    ratio()


def waiting() -> None:
    lock = threading.Lock()
    lock.acquire()
    repeat(lambda: sum(range(1000)))
    threading.Timer(0.5, lock.release).start()
    lock.acquire()  # line:lock


def touching() -> None:
    repeat(lambda: sum(range(1000)))
    bytearray(b"x") * 200_000_000  # line:touch


class Größe:
    def __init__(self) -> None:
        for _ in range(20_000):
            pass


def key(number: int) -> int:
    Größe()
    return number


def numbers() -> Iterator[int]:
    yield from sorted(range(10), key=key)


def called_back() -> None:
    repeat(lambda: list(numbers()))


def descend(levels: int) -> None:
    if levels == 0:
        ratio()
    else:
        descend(levels - 1)


def deep() -> None:
    descend(500)


def too_deep() -> None:
    sys.setrecursionlimit(2000)
    descend(1100)


def run_even(function: Callable[[], None]) -> None:
    function()


def run_odd(function: Callable[[], None]) -> None:
    function()


def replacing() -> None:
    addresses = set()
    for turn in range(400):
        name = f"{'oddd' if turn % 2 else 'even'}{turn:03}"
        scope: Dict[str, Any] = {}
        exec(f"def {name}(): sum(range(200_000))", scope)
        addresses.add(id(scope[name].__code__))
        (run_odd if turn % 2 else run_even)(scope.pop(name))
    print(len(addresses))


globals()[sys.argv[1]]()
