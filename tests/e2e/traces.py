"""Small raw kdebug traces with known samples, for tests that need a recording but no kernel."""

import struct
from pathlib import Path

from harness import kprof

START_UNIX = 1_700_000_000
PERIOD_NS = 1_000_000


def record(time_ns, tid, debugid, *args):
    return struct.pack("<Q4QQIIQ", time_ns, *args, *[0] * (4 - len(args)), tid, debugid, 0, 0)


def sample(time_ns, pid, tid, stack):
    """A timer sample in user mode; the stack is root first."""
    words = [*reversed(stack), 0]
    info = (0x25010004, pid, tid, 0, 1)
    records = [(0x25030000, 0, 0, PERIOD_NS, 1), (0x25030009,), (0x25000001, 0xD, 1, 0, 1), info]
    records += [(0x25020014, 0x4C), (0x25000002, 0xD), (0x25000001, 0x9, 1)]
    records += [(0x25020018, 0x45, len(words))]
    records += [(0x25020010, *words[i : i + 4]) for i in range(0, len(words), 4)]
    records += [info, (0x25000002, 0x9)]
    return b"".join(record(time_ns, tid, *fields) for fields in records)


def lost(time_ns):
    return record(time_ns, 0, 0x07020008)


def header(threads, start_unix=START_UNIX):
    """Of a version 2 trace. threads is {tid: (pid, process name)}."""
    head = struct.pack("<IIQIIQ256x", 0x55AA0200, len(threads), start_unix, 0, 1, 10**9)
    for tid, (pid, name) in threads.items():
        head += struct.pack("<Qi20s", tid, pid, name.encode())
    return head + bytes(-len(head) % 4096)


def recording(path, threads, records, start_unix=START_UNIX):
    raw = Path(f"{path}.raw")
    raw.write_bytes(header(threads, start_unix) + b"".join(records))
    kprof("import", raw, "-o", path)
    raw.unlink()
    return Path(path)


def two_processes(path="in.kprof", **options):
    """Ten seconds of `editor`, a sample each second, and of `c++` in the last four."""
    records = []
    for second in range(10):
        time_ns = (second + 1) * 10**9
        records.append(sample(time_ns, 10, 100 + second % 2, [0x1000, 0x2000 + second % 2]))
        if second >= 6:
            records.append(sample(time_ns, 20, 200, [0x3000, 0x4000]))
    threads = {100: (10, "editor"), 101: (10, "editor"), 200: (20, "c++")}
    return recording(path, threads, records, **options)
