"""Traces made from a perf recording's real stacks, so that they can be reshaped."""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from measure import output_of

USER_MARKER = 2**64 - 512


@dataclass
class Sample:
    tid: int
    cpu: int
    time_ns: int
    kernel: list[int]  # Leaf first, like user.
    user: list[int]


@dataclass
class Mapping:
    start: int
    size: int
    offset: int
    path: str


def read_perf_data(path: Path, limit: int) -> tuple[list[Mapping], list[Sample]]:
    """Reads the output of `perf record -g` for one event, with its default sample layout."""
    data = path.read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    mappings: list[Mapping] = []
    samples: list[Sample] = []
    while at < end and len(samples) < limit:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        if kind == 10:
            start, extent, offset = struct.unpack_from("<QQQ", data, at + 16)
            name = data[at + 72 : at + length].split(b"\0")[0].decode()
            mappings.append(Mapping(start, extent, offset, name))
        elif kind == 9:
            _, _, tid, time_ns, cpu, _, _, count = struct.unpack_from("<QIIQIIQQ", data, at + 8)
            chain = list(struct.unpack_from(f"<{count}Q", data, at + 56))
            split = chain.index(USER_MARKER) if USER_MARKER in chain else count
            samples.append(Sample(tid, cpu, time_ns, chain[1:split], chain[split + 1 :]))
        at += length
    return mappings, sorted(samples, key=lambda sample: sample.time_ns)


def build_id(path: str) -> bytes:
    found = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))
    if not found:
        raise SystemExit(f"{path} has no build id")
    return bytes.fromhex(found[1])


def write_perf_data(path: Path, mappings: list[Mapping], stacks: Iterable[list[int]]) -> None:
    """One process's user stacks, 100 microseconds apart, in perf's pipe form."""
    pid = 1000

    def record(kind: int, body: bytes, misc: int = 2) -> bytes:
        body += b"\0" * (-len(body) % 8)
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    with path.open("wb") as out:
        out.write(struct.pack("<8sQ", b"PERFILE2", 16))
        # cpu-clock, sampling the IP, thread, time and call chain, with build ids.
        out.write(record(64, struct.pack("<IIQQQ8xQ16x", 1, 64, 0, 100_000, 0x27, 1 << 34)))
        for entry in (entry for entry in mappings if entry.path.startswith("/")):
            head = struct.pack("<IIQQQ", pid, pid, entry.start, entry.size, entry.offset)
            identity = build_id(entry.path)
            head += struct.pack("<I20sII", len(identity), identity, 5, 2)
            out.write(record(10, head + entry.path.encode() + b"\0", 0x4002))
        for number, stack in enumerate(stacks, 1):
            words = [number * 100_000, len(stack) + 1, USER_MARKER, *stack]
            out.write(record(9, struct.pack(f"<QII{len(words)}Q", stack[0], pid, pid, *words)))
            if number % 1000 == 0:
                out.write(record(68, b""))


def write_kdebug_trace(path: Path, samples: list[Sample]) -> None:
    """The records that an Apple silicon Mac's timer logs for these samples, as a raw trace."""
    pid = 1000
    tids = sorted({sample.tid for sample in samples})
    head = struct.pack("<IIQIIQ256x", 0x55AA0200, len(tids), 1_700_000_000, 0, 1, 24_000_000)
    head += b"".join(struct.pack("<Qi20s", tid, pid, b"workload") for tid in tids)

    def stack(header: int, data: int, flags: int, words: list[int]) -> list[tuple[int, ...]]:
        quads = [(data, *words[i : i + 4]) for i in range(0, len(words), 4)]
        return [(header, flags, len(words)), *quads]

    ticks = 0
    with path.open("wb") as out:
        out.write(head.ljust(4096, b"\0"))
        for sample in samples:
            ticks = max(ticks, sample.time_ns * 3 // 125)
            info = (0x25010004, pid, sample.tid, 0, 0xFFFE0001)
            rows = [(0x25030000, 0, 0, 2400, 1), (0x25030009,), (0x25000001, 0xD, 1, 0, 1), info]
            rows += stack(0x25020014, 0x2502000C, 0x4C, sample.kernel and [*sample.kernel, 0])
            rows += [(0x25000002, 0xD, 2), (0x25000001, 0x9, 1)]
            rows += stack(0x25020018, 0x25020010, 0x45, sample.user + sample.user[1:2])
            rows += [info, (0x25000002, 0x9)]
            for number, (debugid, *args) in enumerate(rows):
                # Logging a record takes a few ticks, and never quite the same number.
                ticks += hash((sample.time_ns, number)) % 4
                args += [0] * (4 - len(args))
                out.write(struct.pack("<Q4QQIIQ", ticks, *args, sample.tid, debugid, sample.cpu, 0))


def text_section(library: Path) -> tuple[int, int, int]:
    """The address, file offset and size of .text."""
    found = re.search(r"\.text +\w+ +(\w+) +(\w+) +(\w+)", output_of("readelf", "-SW", library))
    if not found:
        raise SystemExit(f"{library} has no .text")
    return int(found[1], 16), int(found[2], 16), int(found[3], 16)
