"""Stacks of programs without frame pointers, recorded with the default flags."""

from pathlib import Path

import pytest
from harness import compile_c, folded, info, kprof, run, tool, weight

pytestmark = pytest.mark.usefixtures("live")


def spinning_stacks(shape, *flags):
    """From the outermost frame to `spin`, for every sample taken in it."""
    compile_c("stack_shapes.c", "app", *flags)
    kprof("record", "--", "./app", shape)
    stacks = [s[1 : s.index("spin") + 1] for s in folded("profile.kprof") if "spin" in s]
    assert stacks
    return stacks


def own_frames(stack):
    own = {"main", "descend", "realign", "interrupt", "handle", "work", "spin", "[truncated]"}
    return [frame for frame in stack if frame in own]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("plain", ["main", "descend", "descend", "spin"]),
        ("realigned", ["main", "realign", "spin"]),
        ("signal", ["main", "interrupt", "handle", "spin"]),
        ("thread", ["work", "spin"]),
    ],
)
def test_whole_stacks_without_frame_pointers(shape, expected):
    for stack in spinning_stacks(shape, "-fomit-frame-pointer"):
        assert own_frames(stack) == expected
        assert shape == "thread" or stack[0] == "_start"


def test_frame_pointers_go_on_beyond_the_copy():
    stacks = [own_frames(stack) for stack in spinning_stacks("deep")]
    whole = ["main", *["descend"] * 60, "spin"]
    assert whole in stacks
    # A sample inside the C library may find the frame pointer in other use.
    assert all(stack == whole or stack[0] == "[truncated]" for stack in stacks)


def test_a_stack_deeper_than_the_copy_is_marked():
    for stack in spinning_stacks("deep", "-fomit-frame-pointer"):
        assert stack[0] == "[truncated]"
        assert set(stack[1:]) == {"descend", "spin"}


def python_command():
    python = Path("/usr/bin/python3")
    if not python.exists():
        pytest.skip("the system has no python3")
    work = "import json, re\nfor i in range(40000): re.split(',', json.dumps(sorted({i, 1, 2})))"
    return [python, "-c", f"{work}\nsum(i * i for i in range(10000000))"]


def xz_command():
    Path("numbers").write_text("".join(f"{i * i}\n" for i in range(150000)))
    return [tool("xz"), "-T2", "--block-size=500K", "numbers"]


def cc1_command():
    function = """
    int f%d(int *p, int n) {
        int sum = 0;
        for (int i = 0; i < n; i++)
            for (int j = i; j < n; j += %d)
                sum += p[i] > p[j] ? p[i] * j : sum / (j | 1);
        return sum;
    }"""
    Path("source.c").write_text("".join(function % (i, i + 1) for i in range(200)))
    cc1 = run(tool("gcc"), "-print-prog-name=cc1").stdout.strip()
    return [cc1, "-quiet", "-nostdinc", "-O2", "source.c"]


@pytest.mark.parametrize(
    ("command", "share"), [(python_command, 0.99), (xz_command, 0.99), (cc1_command, 0.95)]
)
def test_the_systems_programs_reach_their_roots(command, share):
    kprof("record", "--", *command())
    assert info("profile.kprof")["loss_events"] == 0
    stacks = folded("profile.kprof")
    # A sample as the process is set up or torn down has no user stack to speak of.
    total = sum(stacks.values())
    assert total > 100
    assert weight(stacks, "[truncated]") <= total * (1 - share)
    assert any(frame.startswith("__libc_start_main") for stack in stacks for frame in stack)
