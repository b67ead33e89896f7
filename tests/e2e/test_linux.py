"""What the Linux source measures, on programs whose costs are known."""

import json
import platform
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import compile_c, folded, info, kprof, need_root, run, tool, weight

pytestmark = pytest.mark.usefixtures("live")


@pytest.fixture(scope="module", name="program")
def known_costs(tmp_path_factory):
    return compile_c("known_costs.c", tmp_path_factory.mktemp("linux") / "known_costs")


def test_two_threads_show_their_split_with_inlined_and_kernel_frames(program):
    need_root()
    accounted = float(kprof("record", "--", program, "split").stdout)
    stacks = folded("--value", "cpu", "--tag-frames")
    total = sum(stacks.values())
    assert weight(stacks, "seventy") / total == pytest.approx(0.7, abs=0.03)
    assert weight(stacks, "thirty") / total == pytest.approx(0.3, abs=0.03)
    assert weight(stacks, "seventy", "churn_[i]") / total > 0.65
    assert weight(stacks, "thirty", "vfs_read_[k]") / total > 0.2
    assert total / 1e9 == pytest.approx(accounted, rel=0.05)


def test_wall_time_adds_a_sleep_under_its_caller(program):
    need_root()
    kprof("record", "--wall", "--", program, "wall")
    stacks = folded()
    assert weight(stacks, "main", "compute") / 1e9 == pytest.approx(1, abs=0.1)
    # On a busy machine the sleeper also waits for a CPU before it is seen again.
    assert 0.99 < weight(stacks, "main", "rest") / 1e9 < 1.3
    assert 1.9 < sum(stacks.values()) / 1e9 < 2.5


def test_a_process_that_sleeps_throughout_waits_for_the_whole_recording():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sleeper:
        sleeper.stdin.write(b"x")
        sleeper.stdin.flush()
        sleeper.stdout.read(1)
        kprof("record", "--wall", "-d", "300ms", "-p", sleeper.pid)
    duration = info("profile.kprof")["duration_ns"]
    assert weight(folded(), "cat") == pytest.approx(duration, rel=0.1)


@pytest.mark.parametrize("flags", [("-e", "page-faults/10"), ("--counters", "page-faults")])
def test_faults_land_in_the_function_that_causes_them(program, flags):
    kprof("record", *flags, "--", program, "faults")
    stacks = folded("--value", "page-faults")
    assert sum(stacks.values()) == pytest.approx(100000, rel=0.02)
    assert weight(stacks, "fault") > 0.9 * 100000


def test_stat_agrees_with_perf(program):
    need_root()
    events = "page-faults,context-switches,task-clock"
    theirs = run(tool("perf"), "stat", "-x,", "-e", events, program, "faults").stderr
    their_faults = next(int(line.split(",")[0]) for line in theirs.split("\n") if "faults" in line)
    result = kprof("stat", "-e", events, "--json", "-o", "counts.json", "--", program, "faults")
    counts = {each["name"]: each for each in json.loads(Path("counts.json").read_text())["events"]}
    assert counts["page-faults"]["value"] == pytest.approx(their_faults, rel=0.02)
    assert counts["task-clock"]["value"] / 1e9 == pytest.approx(float(result.stdout), rel=0.1)
    assert counts["context-switches"]["running_fraction"] == 1


def in_private_tmp(program, script):
    """A command that runs script with an empty /tmp of its own, and the program as /tmp/hidden."""
    need_root()
    if run(tool("unshare"), "-mpf", "true", status=None).returncode:
        pytest.skip("needs mount and pid namespaces")
    setup = (
        f"exec 3<{shlex.quote(str(program))} && mount -t tmpfs none /tmp && cat <&3 >/tmp/hidden"
    )
    return ["unshare", "-mpf", "sh", "-c", f"{setup} && chmod +x /tmp/hidden && {script}"]


def test_a_program_in_another_mount_namespace_is_named_after_it_is_gone(program):
    kprof("record", "--", *in_private_tmp(program, "/tmp/hidden"))
    stacks = folded()
    assert weight(stacks, "hidden", "main", "compute") > 0.9 * weight(stacks, "hidden") > 0


@pytest.mark.parametrize("owner", [0, 65534])
def test_a_containers_perf_map_is_used_only_if_it_is_the_processs_own(program, owner):
    if platform.machine() != "x86_64":
        pytest.skip("the generated code is for x86-64")
    command = in_private_tmp(program, f"/tmp/hidden generate {owner}; true")
    result = kprof("record", "--unwind", "fp", "--", *command)
    assert (weight(folded(), "generated loop") > 0) == (owner == 0)
    assert ("does not belong" in result.stderr) == (owner != 0)


def test_arguments_and_parents_of_children():
    kprof("record", "--args", "--no-names", "--", "sh", "-c", "sleep 0.3 & sleep 0.4; wait")
    processes = info("profile.kprof")["processes"]
    shell = next(each["pid"] for each in processes if each["name"] == "sh")
    children = {each["arguments"] for each in processes if each["parent_pid"] == shell}
    assert children == {"sleep 0.3", "sleep 0.4"}
