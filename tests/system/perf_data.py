"""Writes small perf.data files in the pipe format, of kinds that the perf here can't record."""

import re
import struct

IP, TID, TIME, CALLCHAIN, PERIOD, RAW, IDENTIFIER = 1, 2, 4, 32, 256, 1024, 65536
USER, KERNEL = 2, 1
CONTEXT_USER, CONTEXT_KERNEL, CONTEXT_DEFERRED = (2**64 - n for n in (512, 128, 640))
SAMPLE_ID_ALL = 1 << 18
PID = 4000
BASE = 0x10000000


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    return text.encode().ljust(len(text) // 8 * 8 + 8, b"\0")


class PerfData:
    """One process that has mapped `program`. Events are known by their place in `events`."""

    def __init__(self, lab, program, events):
        """Each event is its name, type and config, and any more fields of its samples."""
        self.lab, self.records, self.raw = lab, [], [event[3:] == (RAW,) for event in events]
        names = b""
        for number, (name, kind, config, *more) in enumerate(events, 1):
            fields = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN | sum(more)
            attr = struct.pack("<II", kind, 128) + words(config, 1000, fields, 0, SAMPLE_ID_ALL)
            attr = attr.ljust(128, b"\0")
            self.add(64, 0, attr + words(number))
            names += attr + struct.pack("<II", 0, len(padded(name))) + padded(name)
        self.add(80, 0, words(12) + struct.pack("<II", len(events), 128) + names)

        headers = lab.run("readelf", "-lW", program).stdout
        offset, start = (
            int(n, 16) for n in re.search(r"LOAD +(\w+) (\w+) .* R E", headers).groups()
        )
        self.addresses = {
            name: BASE + address - start + offset + size // 2
            for name, (address, size) in lab.symbols(program).items()
        }
        mapping = struct.pack("<II", PID, PID) + words(BASE, 1 << 20, 0) + padded(str(program))
        self.add_timed(1, mapping, 1)

    def add(self, kind, misc, body):
        self.records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def add_timed(self, kind, body, time):
        self.add(kind, USER, body + struct.pack("<II", PID, PID) + words(time, 1))

    def chain(self, *functions):
        return [self.addresses[name] for name in functions]

    def sample(self, event, time, chain, period=1000, raw=b"", mode=USER, address=None):
        body = words(event + 1, address or chain[1]) + struct.pack("<II", PID, PID)
        body += words(time, period, len(chain), *chain)
        if self.raw[event]:
            body += struct.pack("<I", len(raw) + 4) + raw + bytes(4)
        self.add(9, mode, body)

    def exit(self, time):
        self.add_timed(4, struct.pack("<IIIIQ", PID, 1, PID, 1, time), time)

    def import_it(self):
        (self.lab.folder / "perf.data").write_bytes(
            b"PERFILE2" + words(16) + b"".join(self.records)
        )
        assert "warning" not in self.lab.run("opctl", "--import=perf.data").stderr
