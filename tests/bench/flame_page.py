#!/usr/bin/env python3
"""Measures the flame page: its size, the time to draw it, and the time to zoom, invert and search.

usage: flame_page.py KPROF [INPUT]

Without INPUT it makes 200,000 samples in 60,000 distinct stacks of about 40 frames.
"""

import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import browser as chromium  # type: ignore[import-not-found]  # noqa: E402

SAMPLES, STACKS, FUNCTIONS, RUNS = 200_000, 60_000, 5_000, 5

# Runs an action, and answers with the milliseconds until the frame after it has been drawn.
TIMED = """
const done = arguments[0], start = performance.now();
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
# Notes when the first frame after loading has been drawn.
WATCH = """
const note = () => requestAnimationFrame(() => setTimeout(() => (self.drawn = performance.now())));
new MutationObserver(note).observe(document, { subtree: true, attributeFilter: ["data-ready"] });
"""
ACTIONS = {
    "zoom": """const { left, top } = graph.getBoundingClientRect();
        graph.dispatchEvent(new MouseEvent("click", { clientX: left + 5, clientY: top + 70 }))""",
    "zoom out": "reset.click()",
    "invert": "invert.click()",
    "search": "search.value = 'n_12'; search.dispatchEvent(new Event('input'))",
}


def make_profile(path: Path) -> Path:
    """Random walks over a call graph, which share little but their first frames."""
    chance = random.Random(1)
    callees = [chance.choices(range(FUNCTIONS), k=4) for _ in range(FUNCTIONS)]
    stacks: Counter[str] = Counter()
    while len(stacks) < STACKS:
        walk = [0]
        for _ in range(chance.randint(30, 50)):
            walk.append(chance.choices(callees[walk[-1]], [8, 4, 2, 1])[0])
        stacks[";".join(f"module_{n % 50}::function_{n}" for n in walk)] = 1
    stacks.update(chance.choices(list(stacks), k=SAMPLES - STACKS))
    path.write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    return path


def measure(page: Path) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in ["load and draw", *ACTIONS]}
    with chromium.start_browser(shutil.which("chromedriver")) as browser:
        browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH})
        for _ in range(RUNS):
            chromium.open_page(browser, page)
            times["load and draw"].append(chromium.wait_for(browser, "self.drawn"))
            for name, action in ACTIONS.items():
                times[name].append(browser.execute_async_script(TIMED % action))
                chromium.wait_for_table(browser)
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.html"
        source = sys.argv[2] if len(sys.argv) == 3 else make_profile(Path(folder) / "big.folded")
        start = time.monotonic()
        subprocess.run([sys.argv[1], "symbolize", source, "-o", page], check=True)
        print(f"{'write':14} {1000 * (time.monotonic() - start):6.0f} ms")
        print(f"{'size':14} {page.stat().st_size / 1e6:6.2f} MB")
        for name, milliseconds in measure(page).items():
            print(f"{name:14} {milliseconds:6.0f} ms")


if __name__ == "__main__":
    main()
