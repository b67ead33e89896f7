import os
import signal

import pytest
from agents import shared_folder, stage  # noqa: F401 (fixtures)
from harness import kprof, need_linux


def pytest_configure():
    # A background job inherits an ignored Ctrl-C, and would pass that on to what it tests.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with an empty name cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setenv("KPROF_STORE", str(tmp_path / "no-store"))
    for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """For tests that sample on Linux: skips where the kernel forbids it."""
    need_linux()
    output = tmp_path_factory.mktemp("live") / "probe.kprof"
    result = kprof("record", "--no-names", "-o", output, "--", "true", status=None)
    if result.returncode == 1 and "perf_event" in result.stderr:
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, result.stderr


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("KPROF_NO_SKIP") == "1":
        report.outcome = "failed"
        report.longrepr = f"would skip: {report.longrepr[2]}"
