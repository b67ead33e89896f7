"""Bad inputs and outputs, exit statuses and help, for every reading command."""

import os
import pty
import resource
import signal
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
import traces
from harness import KPROF, assert_one_line_error, folded, info, kprof, need_linux, run

READERS = [["symbolize", "-o", "out"], ["pack", "-o", "out"], ["info"], ["dump"], ["report"]]
WRITERS = [["symbolize"], ["symbolize", "--format", "pprof"], ["pack"]]


def newer_version():
    data = traces.two_processes().read_bytes()
    head = data[:8] + struct.pack("<HH", 2, 0)
    return head + struct.pack("<I", zlib.crc32(head)) + data[16:]


@pytest.mark.parametrize("command", [*READERS, ["import", "-o", "out"]], ids=lambda c: c[0])
def test_a_bad_input_gives_one_line_and_leaves_the_output(command):
    Path("out").write_text("old")
    Path("empty").touch()
    Path("foreign").write_bytes(b"\x7fELF" + bytes(range(256)) * 20)
    Path("newer").write_bytes(newer_version())
    cause = "a recording already" if command[0] == "import" else "format version 2"
    for name, part in [
        ("missing", "No such"),
        ("empty", "empty"),
        ("foreign", ""),
        ("newer", cause),
    ]:
        result = kprof(*command, name, status=1)
        assert_one_line_error(result, name, part)
        assert result.stdout == ""
    assert Path("out").read_text() == "old"
    assert not list(Path().glob(".out*"))


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_an_unwritable_output_gives_one_line(command):
    result = kprof(*command, traces.two_processes(), "-o", "no/folder/out", status=1)
    assert_one_line_error(result, "no/folder/out", "No such file")


def allow_tiny_files():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_a_write_that_fails_half_way_leaves_the_old_file(command):
    Path("out").write_text("old")
    source = traces.two_processes()
    result = kprof(*command, source, "-o", "out", status=1, preexec_fn=allow_tiny_files)
    assert_one_line_error(result, "cannot write out", "free some space")
    assert Path("out").read_text() == "old"
    assert not list(Path().glob(".out*"))


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_a_full_disk_gives_one_line(command):
    need_linux()
    result = kprof(*command, traces.two_processes(), "-o", "/dev/full", status=1)
    assert_one_line_error(result, "No space left")


def test_a_cut_off_recording_gives_what_it_holds_and_one_warning():
    data = traces.two_processes().read_bytes()
    Path("cut").write_bytes(data[:-5])
    result = kprof("symbolize", "cut")
    assert result.stderr.count("cut off") == 1
    assert sum(folded("cut").values()) == 14
    assert info("cut")["complete"] is False
    assert_one_line_error(kprof("symbolize", "cut", "--strict", status=1), "cut off")
    kprof("pack", "cut", "-o", "packed")
    assert info("packed")["complete"] is False


def test_every_reader_tells_of_loss():
    records = [traces.sample(10**9, 1, 1, [16]), traces.lost(2 * 10**9)]
    source = traces.recording("lossy", {1: (1, "app")}, records)
    kprof("pack", source, "-o", "packed")
    assert info(source)["loss_events"] == info("packed")["loss_events"] == 1
    for command in READERS:
        result = kprof(*command, source)
        assert "1 gap of unknown size" in result.stderr + result.stdout


def test_info_has_its_promised_keys():
    summary = info(traces.two_processes())
    expected = dict(format_version=1, source="kdebug", complete=True, samples=14, loss_events=0)
    expected.update(duration_ns=9 * 10**9, has_names=False, has_stack_memory=False)
    assert {key: summary[key] for key in expected} == expected
    assert [(p["name"], p["samples"]) for p in summary["processes"]] == [("editor", 10), ("c++", 4)]
    assert os.stat("in.kprof").st_mode & 0o777 == 0o600


def test_standard_input_and_the_default_input():
    source = traces.two_processes("profile.kprof")
    piped = kprof("symbolize", "-", input=source.read_bytes(), text=False).stdout
    assert piped.decode() == kprof("symbolize").stdout != ""


@pytest.mark.parametrize(
    "words",
    [
        "",
        "nonsense",
        "symbolize --form folded",
        "symbolize --format=x",
        "info a b",
        "pack",
        "import",
    ]
    + ["symbolize --since 14", "symbolize --focus (", "symbolize --since 1h --until 2h"],
)
def test_wrong_usage_is_status_2(words):
    assert_one_line_error(kprof(*words.split(), status=2))


def test_every_command_has_help():
    listing = kprof("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = [line[2:18].split() for line in listing.splitlines()]
    assert ["record"] in commands and ["push"] in commands
    for command in commands:
        assert kprof(*command, "--help").stdout.startswith(f"Usage: kprof {' '.join(command)} ")
    assert kprof("--version").stdout.startswith("kprof 0.")


def test_binary_output_never_goes_to_a_terminal():
    source = traces.two_processes()
    ours, theirs = pty.openpty()
    for command in (["symbolize", "--format", "pprof"], ["dump", "--raw"], ["pack", "-o", "-"]):
        result = subprocess.run([KPROF, *command, source], stdout=theirs, stderr=subprocess.PIPE)
        assert result.returncode == 2 and b"terminal" in result.stderr
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe_ends_quietly():
    records = [traces.sample(10**9 + i, 1, 1, [16, 32 + i]) for i in range(5000)]
    source = traces.recording("long", {1: (1, "app")}, records)
    result = run("sh", "-c", '"$0" dump "$1" | head -n 1', KPROF, source)
    assert result.stdout.count("\n") == 1 and result.stderr == ""
