"""Headless Chromium, for the flame page's tests and benchmark."""

import os
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.ui import WebDriverWait


def start_browser(chromedriver):
    options = webdriver.ChromeOptions()
    for flag in ["--headless=new", "--window-size=1366,900", "--disable-dev-shm-usage"]:
        options.add_argument(flag)
    # speedscope needs WebGL. Nothing may need a name server.
    options.add_argument("--enable-unsafe-swiftshader")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options=options, service=Service(chromedriver))


def wait_for(browser, script):
    """Waits until a JavaScript expression is true, and returns its value."""
    wait = WebDriverWait(browser, 60, poll_frequency=0.05)
    return wait.until(lambda _: browser.execute_script(f"return {script}"))


def wait_for_table(browser):
    wait_for(browser, "functions.ariaBusy === 'false'")


def open_page(browser, path, state=""):
    browser.get("about:blank")
    browser.get(Path(path).resolve().as_uri() + state)
    wait_for(browser, "document.body.dataset.ready")
    wait_for_table(browser)
