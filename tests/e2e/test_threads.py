"""Work that crosses threads, at a size where they really overlap. CI runs it under TSan too."""

import random

import sources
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


def test_frames_are_placed_and_named_at_once():
    """Cutting a data word takes its callee's unwind rule, so both threads ask for names."""
    start, numbers = 1 << 41, random.Random(1)
    mapping, functions = sources.mapped_program(1, start)
    names = [numbers.choice(["main", "count_by_division"]) for _ in range(30000)]
    samples = [
        (10**9 + i, 1, [start + (2 << 20) + numbers.getrandbits(30), functions[name] + i // 2000])
        for i, name in enumerate(names)
    ]
    source = sources.imported(sources.perf_data({1: (1, "app")}, samples, mapping))
    assert source.stat().st_size > 100_000
    kprof("pack", source, "-o", "packed.kprof")
    assert folded("packed.kprof", "--no-inline") == {
        ("app", "main"): names.count("main"),
        ("app", "[truncated]", "count_by_division"): names.count("count_by_division"),
    }


def test_recording_drains_and_writes_at_once(live):
    program = compile_c("../../../examples/primes.c", "primes")
    kprof("record", "-F", "5000", "--wall", "--", program.resolve())
    summary = info("profile.kprof")
    assert summary["complete"] and summary["samples"] > 500
