"""Finding, starting and ending a Chromium that has no network of its own."""

import asyncio
import logging
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import psutil

from crawler.errors import CrawleryError, require_extra

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

log = logging.getLogger(__name__)

START_SECONDS = 60.0
STOP_SECONDS = 3.0

_NAMES = (
    *("chromium", "chromium-browser", "google-chrome-stable", "google-chrome"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# Chromium reads only the last --disable-features, so this list replaces Playwright's own.
_DISABLED_FEATURES = (
    # These would change what a page loads, or keep its scripts from running as they would for a person.
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "ThirdPartyStoragePartitioning", "PaintHolding"),
    *(
        "AvoidUnnecessaryBeforeUnloadCheckSync",
        "AvoidCorsURLLoaderRestartOnRedirect",
        "DestroyProfileOnBrowserClose",
    ),
    # These are services of Chromium's own.
    *(
        "Translate",
        "LensOverlay",
        "MediaRouter",
        "OptimizationHints",
        "NetworkTimeServiceQuerying",
        "AimEnabled",
    ),
    # Each page has a window of its own. These start processes for it that cost twice as much as the page.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "SpareRendererForSitePerProcess"),
)
_FLAGS = (
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    # Pages get their bytes from our downloader. Whatever tries another way (WebSocket, preconnect, a pop-up,
    # Chromium's own services) must go through a proxy whose name, like every other, does not resolve.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # UDP would not go through that proxy. Full and headless builds spell the WebRTC flag differently.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    # This keeps frames from other sites in the page's own process, where their requests can be served.
    "--disable-site-isolation-trials",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--js-flags=--max-old-space-size=512",
)


def find_chromium() -> str:
    """The path of the browser: CRAWLERY_CHROMIUM, one that is installed, or Playwright's own."""
    require_extra("browser", "playwright", "Rendering pages")
    if chosen := os.environ.get("CRAWLERY_CHROMIUM"):
        if path := shutil.which(os.path.expanduser(chosen)):
            return os.path.abspath(path)
        raise CrawleryError(f'CRAWLERY_CHROMIUM is "{chosen}", which is not a program; correct or unset it')
    installed = [path for name in _NAMES if (path := shutil.which(name))]
    if working := next(filter(_runs, installed), None):
        return working
    # This runs in a thread, since Playwright refuses to run beside an event loop of the caller's.
    with ThreadPoolExecutor(1) as thread:
        if path := shutil.which(thread.submit(_playwright_chromium).result()):
            return path
    problem = f"{installed[0]} does not run" if installed else "none was found"
    raise CrawleryError(
        f"Rendering JavaScript needs Chromium, and {problem}; run: playwright install chromium "
        "(or: sudo apt install chromium), or set CRAWLERY_CHROMIUM to its path"
    )


def _runs(path: str) -> bool:
    """Ubuntu's chromium-browser, for one, is only a script that asks for a snap to be installed."""
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
        return done.returncode == 0
    return False


def _playwright_chromium() -> str:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return playwright.chromium.executable_path


@dataclass(eq=False)
class Chromium:
    """One running browser.

    It cannot outlive this process: Playwright's driver ends when its pipe from us closes, and so does
    Chromium when its pipe from the driver does.
    """

    playwright: "Playwright"
    browser: "Browser"
    process: psutil.Process
    pages_started: int = 0
    pages_open: int = 0

    @classmethod
    async def start(cls, path: str) -> "Chromium":
        from playwright.async_api import async_playwright

        playwright = await async_playwright().start()
        try:
            browser = await _launch(playwright, path)
            session = await browser.new_browser_cdp_session()
            processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
            pid = next(process["id"] for process in processes if process["type"] == "browser")
            return cls(playwright, browser, psutil.Process(pid))
        except BaseException:
            await playwright.stop()
            raise

    @property
    def alive(self) -> bool:
        try:
            running = self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
        return running and self.browser.is_connected()

    def kill(self) -> None:
        """End it and Playwright's driver, for when the event loop that would `stop` it is stuck."""
        with suppress(psutil.Error):
            driver = self.process.parent()
            is_ours = driver is not None and driver.ppid() == os.getpid()
            _kill([*self._processes(), *([driver] if driver and is_ours else [])])

    def _processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return [self.process, *self.process.children(recursive=True)]
        return [self.process]

    async def stop(self) -> None:
        processes = self._processes()
        # It is asked to close, so that it removes its temporary files, and then killed in case it is frozen.
        with suppress(Exception):
            await asyncio.wait_for(self.browser.close(), STOP_SECONDS)
        _kill(processes)
        with suppress(Exception):
            await asyncio.wait_for(self.playwright.stop(), STOP_SECONDS)


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


async def _launch(playwright: "Playwright", path: str) -> "Browser":
    from playwright.async_api import Error

    async def launch(sandbox: bool) -> "Browser":
        # The worker handles signals itself, so that pages in flight can finish before Chromium ends.
        return await playwright.chromium.launch(
            executable_path=path,
            args=_FLAGS,
            chromium_sandbox=sandbox,
            handle_sigint=False,
            handle_sigterm=False,
        )

    if os.geteuid() != 0:
        try:
            return await launch(sandbox=True)
        except Error as error:
            if "sandbox" not in error.message.lower():
                raise
    log.warning("Chromium runs without its sandbox, which does not start as root or in most containers")
    return await launch(sandbox=False)
