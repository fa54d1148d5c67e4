"""The system's Chromium, driven by Playwright, and kept to loopback."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from fleetdiff.service import tokens

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
MAC = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
ADVICE = "the browser tests need Chromium: install it, or set CHROMIUM to its path"


def _installed():
    return next(filter(None, map(shutil.which, (*NAMES, MAC))), None)


def find_chromium():
    """From the CHROMIUM variable, or on PATH; where it is missing, apt installs it."""
    if path := os.environ.get("CHROMIUM") or _installed():
        return path
    if not shutil.which("apt-get"):
        raise RuntimeError(ADVICE)
    apt = [*([] if os.geteuid() == 0 else ["sudo", "-n"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    for arguments in (["update"], ["install", "-y", "--no-install-recommends", "chromium", "fonts-dejavu-core"]):
        done = subprocess.run([*apt, "-q", "-o", "DPkg::Lock::Timeout=300", *arguments], capture_output=True, text=True)
    if not (path := _installed()):
        raise RuntimeError(f"{ADVICE} (apt-get said: {done.stderr.strip()[-300:]})")
    return path


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_page(browser, base_url, width=1360, height=900, **options):
    """A page with a list, `complaints`, of console errors and of requests that tried to leave the service."""
    session = browser.new_context(base_url=base_url, viewport={"width": width, "height": height}, **options)
    session.set_default_timeout(90_000)
    page = session.new_page()
    page.complaints = []

    def refuse(route):
        page.complaints.append(f"asked for {route.request.url}")
        route.abort()

    session.route(lambda url: urlsplit(url).netloc != urlsplit(base_url).netloc, refuse)
    page.on("console", lambda message: message.type in ("error", "warning") and page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    try:
        yield page
    finally:
        session.close()


def sign_in(page, context):
    page.get_by_label("Token").fill(tokens.create(context, "admin", name="oncall", actor="test").token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()


def row(page, key):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=key, exact=True))


def keys(page):
    return page.locator(".sides th[scope=row] code").all_text_contents()
