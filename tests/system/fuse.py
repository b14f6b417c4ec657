"""A FUSE file system of one file, which answers its own user and leaves everyone else waiting."""

import ctypes
import errno
import os
import select
import struct
import threading
from contextlib import contextmanager, suppress

import pytest

# From linux/fuse.h.
LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 36, 42
REQUEST_HEADER = struct.Struct("IIQQIIII")
ROOT, FILE = 1, 2


def answer(opcode, node, body, contents):
    def attributes(node):
        mode = 0o40755 if node == ROOT else 0o100755
        return struct.pack("QQ44xII20x", node, len(contents), mode, 1)

    if opcode == INIT:
        return struct.pack("II56x", 7, 31)
    if opcode == LOOKUP:
        return struct.pack("Q32x", FILE) + attributes(FILE)
    if opcode == GETATTR:
        return bytes(16) + attributes(node)
    if opcode == OPEN:
        return bytes(16)
    if opcode == READ:
        offset, size = struct.unpack_from("8xQI", body)
        return contents[offset : offset + size]
    return None


def serve(device, user, contents, is_over):
    while not is_over.is_set():
        with suppress(OSError):
            if not select.select([device], [], [], 0.05)[0]:
                continue
            request = os.read(device, 1 << 17)
            _, opcode, unique, node, asker, *_ = REQUEST_HEADER.unpack_from(request)
            if opcode in (FORGET, INTERRUPT, BATCH_FORGET) or (
                asker != user and opcode in (LOOKUP, GETATTR, OPEN)
            ):
                continue
            reply = answer(opcode, node, request[REQUEST_HEADER.size :], contents)
            header = struct.pack(
                "IiQ", 16 + len(reply or b""), -errno.ENOSYS * (reply is None), unique
            )
            os.write(device, header + (reply or b""))


@contextmanager
def mounted(folder, user, contents):
    """Every name in the folder is a program with these contents."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    libc = ctypes.CDLL(None)
    folder.mkdir()
    device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
    options = f"fd={device},rootmode=40000,user_id={user},group_id={user},allow_other"
    if libc.mount(b"test", bytes(folder), b"fuse", 0, options.encode()) != 0:
        os.close(device)
        pytest.skip("needs to mount a FUSE file system")
    is_over = threading.Event()
    server = threading.Thread(target=serve, args=(device, user, contents, is_over))
    server.start()
    try:
        yield
    finally:
        is_over.set()
        server.join()
        os.close(device)  # which ends every wait for it
        libc.umount2(bytes(folder), 2)
