"""Writes and takes apart recordings by docs/file-format.md alone, independently of kprof."""

import struct
import zlib

from pprof_file import varint

RESTART, TASKS, RECORDS, ATTACHMENT, END, NAMES, SAMPLES = range(1, 8)
FILE_HEADER_SIZE, CHUNK_HEADER_SIZE = 16, 36


def checksummed(data):
    return data + struct.pack("<I", zlib.crc32(data))


def chunk(kind, payload):
    """(kind, inflated size, deflated payload)."""
    deflater = zlib.compressobj(1, wbits=-15)
    return kind, len(payload), deflater.compress(payload) + deflater.flush()


def join(chunks):
    parts = [checksummed(b"\x89KPROF\r\n" + struct.pack("<HH", 1, 0))]
    for number, (kind, size, stored) in enumerate(chunks):
        fields = kind, 1, number, len(stored), size, 0, zlib.crc32(stored)
        parts += [checksummed(b"\xc4KPc" + struct.pack("<HHIIIQI", *fields)), stored]
    return b"".join(parts)


def split(data):
    chunks, at = [], FILE_HEADER_SIZE
    while at < len(data):
        kind, stored_size, size = struct.unpack_from("<4xH6xII", data, at)
        at += CHUNK_HEADER_SIZE + stored_size
        chunks.append((kind, size, data[at - stored_size : at]))
    return chunks


def sized(data):
    return varint(len(data)) + data


def facts(**values):
    pairs = (key.encode() + b"\0" + sized(value) for key, value in values.items())
    return varint(len(values)) + b"".join(pairs)


def columns(*parts):
    return varint(len(parts)) + b"".join(varint(len(part)) for part in parts) + b"".join(parts)


def event(kind, pid, fields):
    body = varint(kind) + varint(pid << 1) + b"\0\0" + fields
    return struct.pack("<I", len(body)) + body
