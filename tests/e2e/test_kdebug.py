"""Raw kdebug traces through import, dump and symbolize."""

import gzip
import struct
from pathlib import Path

import pytest
from harness import BIN, assert_one_line_error, corpus, info, kprof, run

TRACES = {"ios-launch": 3, "ios-switches": 406, "synthetic-timer": 564}


def records_of(trace):
    """What follows the header and thread map of a version 2 trace."""
    (threads,) = struct.unpack_from("<I", trace, 4)
    return trace[-(-(0x120 + 32 * threads) // 4096) * 4096 :]


@pytest.mark.parametrize("name", TRACES)
def test_a_corpus_trace_gives_its_stacks_and_its_records_back(name):
    trace = corpus(f"kdebug/{name}.raw")
    kprof("import", trace, "-o", "trace.kprof")
    stacks = kprof("symbolize", "trace.kprof", "--format", "folded", text=False).stdout
    assert stacks == corpus(f"kdebug/{name}.folded").read_bytes()
    records = records_of(trace.read_bytes())
    assert kprof("dump", "trace.kprof", "--raw", text=False).stdout == records
    summary = info("trace.kprof")
    assert (summary["source"], summary["complete"]) == ("kdebug", True)
    assert (summary["samples"], summary["loss_events"]) == (TRACES[name], 0)


def test_timer_samples_carry_one_period_each():
    kprof("import", corpus("kdebug/synthetic-timer.raw"), "-o", "trace.kprof")
    lines = kprof("symbolize", "trace.kprof", "--value", "cpu").stdout.splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == 564_000_000


def model_trace():
    return run(BIN / "kprof-timer-trace", "4", "1000", "1000", text=False).stdout


def corpus_trace():
    return corpus("kdebug/synthetic-timer.raw").read_bytes()


@pytest.mark.parametrize("source", [model_trace, corpus_trace])
def test_a_timer_trace_shrinks_to_a_quarter_of_what_gzip_makes_of_it(source):
    trace = source()
    Path("trace.raw").write_bytes(trace)
    kprof("import", "trace.raw", "-o", "trace.kprof")
    assert kprof("dump", "trace.kprof", "--raw", text=False).stdout == records_of(trace)
    assert Path("trace.kprof").stat().st_size * 4 <= len(gzip.compress(trace, 6))


def test_an_unknown_version_is_refused_and_leaves_no_file():
    Path("trace.raw").write_bytes(struct.pack("<I", 0x55AA0400) + bytes(5000))
    result = kprof("import", "trace.raw", "-o", "trace.kprof", status=1)
    assert_one_line_error(result, "trace.raw", "unknown version")
    assert not Path("trace.kprof").exists()
