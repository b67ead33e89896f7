"""Work that crosses threads, at a size where they really overlap. CI runs it under TSan too."""

import random

import traces
from harness import KPROF, compile_c, folded, info, kprof, run


def test_a_recording_large_enough_to_be_read_ahead():
    numbers = random.Random(1)
    stacks = [[numbers.getrandbits(40) | 1 for _ in range(3)] for _ in range(21000)]
    records = [traces.sample(10**9 + i * 10**6, 1, 1, stack) for i, stack in enumerate(stacks)]
    source = traces.recording("large", {1: (1, "app")}, records)
    assert source.stat().st_size > 200_000
    assert folded(source) == {("app", *map(hex, stack)): 1 for stack in stacks}
    kprof("symbolize", source, "-o", "large.pb.gz")
    assert len(folded("large.pb.gz")) == len(stacks)
    assert kprof("dump", "--raw", source, text=False).stdout == b"".join(records)
    # The reader stops while the other thread is still ahead.
    result = run("sh", "-c", 'trap "" PIPE; "$0" dump "$1" | head -n 1', KPROF, source)
    assert "Sanitizer" not in result.stderr


def test_recording_drains_and_writes_at_once(live):
    program = compile_c("../../../examples/primes.c", "primes")
    kprof("record", "-F", "5000", "--wall", "--", program.resolve())
    summary = info("profile.kprof")
    assert summary["complete"] and summary["samples"] > 500
