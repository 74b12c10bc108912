"""Finding a Redis or Valkey server program, or installing one."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.frontier.redis.connection import OLDEST_REDIS

_IS_MACOS = sys.platform == "darwin"
_CACHE_FOLDER = "~/Library/Caches" if _IS_MACOS else "~/.cache"
_PROGRAM_NAMES = ("valkey-server", "redis-server")
_INSTALL_COMMANDS = {
    "apt-get": "sudo apt-get install redis-server",
    "dnf": "sudo dnf install valkey",
    "pacman": "sudo pacman -S valkey",
    "apk": "sudo apk add valkey",
    "zypper": "sudo zypper install valkey",
}


def find_redis() -> str:
    """Return the program on PATH, or else conda-forge's build, which is installed on first use."""
    found = [path for name in _PROGRAM_NAMES if (path := shutil.which(name))]
    if usable := next(filter(_is_supported, found), None):
        return os.path.abspath(usable)
    prefix = Path(os.environ.get("XDG_CACHE_HOME") or _CACHE_FOLDER).expanduser() / "crawlery" / "redis"
    program = prefix / "bin" / "redis-server"
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    problem = f"{found[0]} is too old" if found else "neither valkey-server nor redis-server is on PATH"
    if conda and not _is_supported(str(program)) and (failure := _install(conda, prefix, program)):
        problem += f", and {Path(conda).name} could not install one ({failure})"
    if _is_supported(str(program)):
        return str(program)
    raise CrawleryError(
        f"Crawlery needs Redis 6.2 or newer, but {problem}; "
        f"{_how_to_install()}, or name a running one with --redis"
    )


def check_can_read(program: str, state: Path) -> None:
    """Redis 6.2 would not see the log of a newer Redis, and start empty."""
    if (state / "appendonlydir").is_dir() and _version(program) < (7, 0):
        raise CrawleryError(
            f"the crawls in {state} were stored by Redis 7 or newer, and {program} is Redis 6.2, which "
            "cannot read them; put a newer redis-server or valkey-server first on PATH"
        )


def _is_supported(program: str) -> bool:
    return _version(program) >= OLDEST_REDIS


def _version(program: str) -> tuple[int, int]:
    try:
        output = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return 0, 0
    version = re.search(r"v=(\d+)\.(\d+)", output)
    return (int(version[1]), int(version[2])) if version else (0, 0)


def _install(conda: str, prefix: Path, program: Path) -> str | None:
    """Install Redis into `prefix`. If that fails, return the last line of conda's error."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "redis.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Another command may have installed it while this one waited for the lock.
        if _is_supported(str(program)):
            return None
        print(f"Installing Redis from conda-forge into {prefix}; this happens once.", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        command = [conda, "create", "-y", "-q", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
        result = subprocess.run(
            [*command, "redis-server"], capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
    return (result.stderr.strip().splitlines() or ["it failed"])[-1] if result.returncode else None


def _how_to_install() -> str:
    if _IS_MACOS:
        return "install it with `brew install valkey`"
    for tool, command in _INSTALL_COMMANDS.items():
        if shutil.which(tool, path="/usr/bin:/sbin:/usr/sbin"):
            return f"install it with `{command}`"
    return "install your system's valkey or redis package"
