"""The same samples as each kernel's own trace file, for `kprof import`.

threads is {tid: (pid, process name)}, and a sample is (time in ns, tid, addresses root first).
"""

import struct
from pathlib import Path

import traces
from harness import compile_c, kprof, need_linux, run, tool

PERF_COMM, PERF_SAMPLE, PERF_MMAP2, PERF_ATTR, PERF_COMPRESSED = 3, 9, 10, 64, 81
PERF_USER_MARKER = 2**64 - 512
HWPMC_CLOSE, HWPMC_INITIALIZE, HWPMC_CALLCHAIN, HWPMC_PROCESS = 1, 3, 16, 20


def padded(data, unit):
    return data + bytes(-len(data) % unit)


def kdebug_trace(threads, samples):
    records = [traces.sample(time, threads[tid][0], tid, stack) for time, tid, stack in samples]
    return traces.header(threads) + b"".join(records)


def perf_record(kind, body=b""):
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


def perf_mapping(pid, start, size, path=b"//anon", inode=0):
    body = struct.pack("<IIQQ16xQ8xII", pid, pid, start, size, inode, 5, 2) + bytes(path) + b"\0"
    return perf_record(PERF_MMAP2, padded(body, 8))


def mapped_program(pid, start):
    """A record that maps a real program, and its functions' addresses there."""
    need_linux()
    program = compile_c("../../../examples/primes.c", "primes", "-fPIE", "-pie").resolve()
    symbols = [line.split() for line in run(tool("nm"), program).stdout.splitlines()]
    functions = {words[2]: start + int(words[0], 16) for words in symbols if words[1] in "tT"}
    return perf_mapping(pid, start, 1 << 20, program, program.stat().st_ino), functions


def perf_data(threads, samples, before=b""):
    """In pipe form, of cpu-clock with the fields TID, TIME and CALLCHAIN.

    Each process has 1 TB of anonymous code, as a stack ends at an address in no mapping.
    """
    attr = struct.pack("<IIQQQ32x", 1, 64, 0, traces.PERIOD_NS, 0b100110)
    parts = [b"PERFILE2" + struct.pack("<Q", 16), perf_record(PERF_ATTR, attr)]
    for tid, (pid, name) in threads.items():
        for each in (pid, tid):
            parts += [perf_record(PERF_COMM, struct.pack("<II16s", pid, each, name.encode()))]
        parts += [perf_mapping(pid, 0, 1 << 40)]
    return b"".join(parts) + before + perf_samples(threads, samples)


def perf_samples(threads, samples):
    parts = []
    for time, tid, stack in samples:
        words = [time, len(stack) + 1, PERF_USER_MARKER, *reversed(stack)]
        body = struct.pack(f"<II{len(words)}Q", threads[tid][0], tid, *words)
        parts.append(perf_record(PERF_SAMPLE, body))
    return b"".join(parts)


def hwpmc_record(kind, time, body=b""):
    body = padded(body, 4)
    return struct.pack("<HBBIQ", 16 + len(body), kind, 0xEE, 0, time) + body


def hwpmc_log(threads, samples):
    start = struct.pack("<IIQQQ64x", 10 << 24, 0x80, 10**9, traces.START_UNIX, 0)
    parts = [hwpmc_record(HWPMC_INITIALIZE, 1, start)]
    for pid, name in threads.values():
        parts += [hwpmc_record(HWPMC_PROCESS, 1, struct.pack("<iI20s", pid, 0, name.encode()))]
    for time, tid, stack in samples:
        body = struct.pack(f"<iIIHH{len(stack)}Q", threads[tid][0], tid, 1, 1, 0, *reversed(stack))
        parts.append(hwpmc_record(HWPMC_CALLCHAIN, time, body))
    return b"".join(parts) + hwpmc_record(HWPMC_CLOSE, samples[-1][0])


TRACES = {"kdebug": kdebug_trace, "perf": perf_data, "hwpmc": hwpmc_log}


def imported(trace, path="in.kprof"):
    Path("trace").write_bytes(trace)
    kprof("import", "trace", "-o", path)
    return Path(path)
