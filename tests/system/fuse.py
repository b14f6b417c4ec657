"""A FUSE file system of one file, which can be made to hang or fail."""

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
STATFS = 17
REQUEST_HEADER = struct.Struct("IIQQIIII")
ROOT, FILE = 1, 2


class Server:
    """It answers its own user, and leaves everyone else waiting."""

    def __init__(self, device, user, contents):
        self.device, self.user, self.contents = device, user, contents
        # Requests that this accepts wait until it no longer does. It gets the opcode and thread.
        self.holds = lambda opcode, thread: False
        self.bad_from = len(contents)  # reading from this offset on fails
        self.is_over = False

    def answer(self, opcode, node, body):
        """The bytes of the reply, or an error number."""

        def attributes(node):
            mode = 0o40755 if node == ROOT else 0o100755
            return struct.pack("QQ44xII20x", node, len(self.contents), mode, 1)

        if opcode == INIT:
            return struct.pack("II56x", 7, 31)
        if opcode == LOOKUP:
            return struct.pack("Q32x", FILE) + attributes(FILE)
        if opcode == GETATTR:
            return bytes(16) + attributes(node)
        if opcode == OPEN:
            return struct.pack("8xI4x", 2)  # FOPEN_KEEP_CACHE
        if opcode == STATFS:
            return struct.pack("40xII32x", 4096, 255)
        if opcode == READ:
            offset, size = struct.unpack_from("8xQI", body)
            is_bad = self.bad_from <= offset < len(self.contents)
            return errno.EIO if is_bad else self.contents[offset : offset + size]
        return errno.ENOSYS

    def handle(self, request):
        """False if the request has to wait."""
        _, opcode, unique, node, asker, _, thread, _ = REQUEST_HEADER.unpack_from(request)
        if opcode in (FORGET, INTERRUPT, BATCH_FORGET):
            return True
        is_stranger = asker != self.user and opcode in (LOOKUP, GETATTR, OPEN)
        if is_stranger or self.holds(opcode, thread):
            return False
        reply = self.answer(opcode, node, request[REQUEST_HEADER.size :])
        error, body = (reply, b"") if isinstance(reply, int) else (0, reply)
        with suppress(OSError):
            os.write(self.device, struct.pack("IiQ", 16 + len(body), -error, unique) + body)
        return True

    def run(self):
        waiting = []
        while not self.is_over:
            with suppress(OSError):
                if select.select([self.device], [], [], 0.05)[0]:
                    waiting.append(os.read(self.device, 1 << 17))
            waiting = [request for request in waiting if not self.handle(request)]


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
    server = Server(device, user, contents)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.is_over = True
        thread.join()
        os.close(device)  # which ends every wait for it
        libc.umount2(bytes(folder), 2)
