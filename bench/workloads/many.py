"""Usage: many.py functions|files|blocks|threads N. Makes N of what a feature keeps a row for."""

import os
import sys
import threading
import time


def functions(count: int) -> None:
    for number in range(count):
        exec(f"def f{number}():\n    for _ in range(100_000):\n        pass\nf{number}()")


def files(count: int) -> None:
    for number in range(count):
        with open(f"file{number}", "w") as file:
            file.write("x")
        os.unlink(file.name)


def blocks(count: int) -> None:
    kept = []
    for number in range(count):
        kept.append(bytes(1000))
        if number % 100 == 0:
            time.sleep(0.002)


def threads(count: int) -> None:
    for _ in range(count):
        thread = threading.Thread(target=time.sleep, args=(0.001,))
        thread.start()
        thread.join()


globals()[sys.argv[1]](int(sys.argv[2]))
