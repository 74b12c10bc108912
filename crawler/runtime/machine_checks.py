"""The cheap checks of this machine, which `crawlery doctor` and the commands that start work both run."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from crawler.options import MB
from crawler.runtime.machine import fit_to_open_files, raise_open_files_limit
from crawler.runtime.settings import DEFAULT_CONCURRENCY, DEFAULT_POOL_SIZE, Settings

_LOW_BYTES, _FULL_BYTES = 100 * MB, 1 * MB


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    level: Literal["ok", "warning", "error"]
    # What was found, and the remedy if one is needed.
    message: str


def check_open_files() -> Diagnosis:
    limit, fetches = raise_open_files_limit(), fit_to_open_files(DEFAULT_POOL_SIZE)
    message = f"a worker may open {limit:,} files, which is enough for {fetches:,} fetches at once"
    if fetches >= DEFAULT_CONCURRENCY:
        return Diagnosis("open files", "ok", message)
    return Diagnosis("open files", "warning", f"{message}; for more, raise the hard limit (`ulimit -Hn`)")


def check_disks(settings: Settings) -> list[Diagnosis]:
    findings = []
    temporary = {"the temporary folder": (Path(os.environ.get("TMPDIR") or "/tmp"), "set TMPDIR")}
    for name, (folder, other_way) in (_data_folders(settings) | temporary).items():
        free = _free_bytes(folder)
        message = f"the disk of {name} {folder} has {free / MB:,.0f} MB free"
        if free >= _LOW_BYTES:
            findings.append(Diagnosis("disk", "ok", message))
        else:
            level: Literal["error", "warning"] = "error" if free < _FULL_BYTES else "warning"
            findings.append(Diagnosis("disk", level, f"{message}; free some space, or {other_way}"))
    return findings


def machine_warnings(settings: Settings) -> list[str]:
    return [found.message for found in (check_open_files(), *check_disks(settings)) if found.level != "ok"]


def full_disk(settings: Settings) -> str | None:
    """Which disk is too full to take any more results, in words."""
    folders = _data_folders(settings).items()
    full = (name for name, (folder, _) in folders if _free_bytes(folder) < _FULL_BYTES)
    return next((f"the disk of {name} is full" for name in full), None)


def _data_folders(settings: Settings) -> dict[str, tuple[Path, str]]:
    """By name, each folder on this machine that a crawl writes to, and how to choose another."""
    folders = {}
    if not (settings.redis and settings.store):
        folders["the state folder"] = settings.state, "name another with --state"
    if settings.store and not settings.store.startswith("postgres"):
        folder = Path(settings.store.removeprefix("sqlite://")).parent
        folders["the result store's folder"] = folder, "name another --store"
    return folders


def _free_bytes(folder: Path) -> int:
    """A folder that does not exist yet will be on the disk of its parent."""
    return shutil.disk_usage(next(filter(os.path.exists, (folder, *folder.absolute().parents)))).free
