"""Headless Chromium, for the dashboard's tests and its benchmark."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

SETTING = "PRIORA_TEST_CHROMIUM"
_OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get(SETTING) or next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu", *_OFFLINE])
