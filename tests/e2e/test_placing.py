"""A chain of callers is placed once and then recognized, which must never give another's frames."""

from pathlib import Path

from harness import folded, kprof
from sources import (
    imported,
    mapped_program,
    perf_data,
    perf_mapping,
    perf_samples,
)

SECOND = 10**9
# Above the anonymous code that every process has.
LIBRARY = 1 << 41
DATA_WORD = 0x5EC2E7 << 24


def test_equal_addresses_follow_their_process_and_its_mappings():
    threads = {1: (1, "one"), 2: (2, "two")}
    stack = [LIBRARY + 0x10, LIBRARY + 0x20, LIBRARY + 0x30]
    libraries = perf_mapping(1, LIBRARY, 4096, b"/no/a.so") + perf_mapping(
        2, LIBRARY, 4096, b"/no/b.so"
    )
    trace = perf_data(threads, [(SECOND, 1, stack), (SECOND, 2, stack)], libraries)
    trace += perf_mapping(1, LIBRARY, 4096, b"/no/c.so")
    trace += perf_samples(threads, [(2 * SECOND, 1, stack), (2 * SECOND, 2, stack)])

    def frames(library):
        return [f"{library}+{offset:#x}" for offset in (0x10, 0x20, 0x30)]

    assert folded(imported(trace)) == {
        ("one", *frames("a.so")): 1,
        ("one", *frames("c.so")): 1,
        ("two", *frames("b.so")): 2,
    }


def test_data_words_are_cut_and_only_a_start_routine_makes_the_rest_whole():
    mapping, functions = mapped_program(1, LIBRARY)
    main, other = functions["main"], functions["count_by_division"]
    stacks = [[DATA_WORD, main], [DATA_WORD, other], [DATA_WORD, main + 1, other]] * 2
    samples = [(SECOND + i, 1, stack) for i, stack in enumerate(stacks)]
    kprof("pack", imported(perf_data({1: (1, "app")}, samples, mapping)), "-o", "packed.kprof")
    assert folded("packed.kprof", "--no-inline") == {
        ("app", "main"): 2,
        ("app", "[truncated]", "count_by_division"): 2,
        ("app", "main", "count_by_division"): 2,
    }


def test_a_file_of_which_only_the_path_was_recorded_is_not_trusted():
    _, functions = mapped_program(1, LIBRARY)
    mapping = perf_mapping(1, LIBRARY, 1 << 20, Path("primes").resolve())
    source = imported(perf_data({1: (1, "app")}, [(SECOND, 1, [functions["main"]])], mapping))
    result = kprof("symbolize", source)
    assert result.stdout == f"app;primes+{functions['main'] - LIBRARY:#x} 1\n"
    assert "nothing was recorded to show that it is the same build" in result.stderr
