"""Running a call in a child process that ends once it has used too much time or memory.

The selectors and regular expressions of an untrusted crawl run this way. They run in C code that nothing can
interrupt, and a short one can take years.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from crawler.errors import CrawleryError, LocalFault, PageError
from crawler.options import MB
from crawler.reasons import Reason

T = TypeVar("T")

_MAX_MEMORY_BYTES, _MAX_REPLY_BYTES = 2000 * MB, 200 * MB
_MAX_RUNNING, _MAX_IDLE = 8, 2
_WAIT_FOR_A_CHILD_SECONDS = 10

# A call that needs a child of its own may be long, and must not keep pages from being parsed.
_room, _room_for_own_children = threading.Semaphore(_MAX_RUNNING), threading.Semaphore(_MAX_RUNNING // 2)
_idle: list["subprocess.Popen[bytes]"] = []


class TooCostly(PageError):
    def __init__(self, detail: str) -> None:
        super().__init__(Reason.TOO_COSTLY, detail)


def confined(call: Callable[[], T], cpu_seconds: float, *, reuses_child: bool = True) -> T:
    """Return `call()`, or raise its error or `TooCostly`. The call and its result must be picklable."""
    room = _room if reuses_child else _room_for_own_children
    if not room.acquire(timeout=_WAIT_FOR_A_CHILD_SECONDS):
        raise LocalFault("too many selectors and spiders are being run at once")
    try:
        result, error = _ask(pickle.dumps((call, cpu_seconds)), cpu_seconds, reuses_child)
    finally:
        room.release()
    if error:
        raise error
    answer: T = result
    return answer


def _ask(question: bytes, cpu_seconds: float, reuses_child: bool) -> Any:
    child = (reuses_child and _idle_child()) or _new_child()
    assert child.stdin and child.stdout
    try:
        child.stdin.write(question)
        child.stdin.flush()
        reply = pickle.load(child.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        is_out_of_time = -_end(child) in (signal.SIGPROF, signal.SIGALRM)
        cost = f"over {cpu_seconds:.0f} s" if is_out_of_time else "too much memory"
        raise TooCostly(f"it took {cost}; simplify any selectors and regular expressions") from None
    except BaseException:
        _end(child)
        raise
    if reuses_child and len(_idle) < _MAX_IDLE:
        _idle.append(child)
    else:
        _end(child)
    return reply


def _idle_child() -> "subprocess.Popen[bytes] | None":
    with suppress(IndexError):
        while (child := _idle.pop()).poll() is not None:
            _end(child)
        return child
    return None


def _new_child() -> "subprocess.Popen[bytes]":
    # The child ends once its standard input closes, and so whenever this process does.
    command = [sys.executable, "-P", "-c", f"import {__name__} as child; child.answer_calls()"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def _end(child: "subprocess.Popen[bytes]") -> int:
    with suppress(OSError), child:
        child.kill()
    return child.wait()


def answer_calls() -> None:
    """The child's loop."""
    # What a library prints must not end up among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    with suppress(EOFError, BrokenPipeError, MemoryError):
        while True:
            call, cpu_seconds = pickle.load(sys.stdin.buffer)
            # This timer counts CPU time, so a busy machine fails no page. Its signal ends the process.
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            # This ends a call that only waits, such as the import of a spider that hangs.
            signal.alarm(round(3 * cpu_seconds) + 60)
            reply = _reply_to(call)
            signal.alarm(0)
            signal.setitimer(signal.ITIMER_PROF, 0)
            replies.write(reply)
            replies.flush()
    os._exit(0)


def _reply_to(call: Callable[[], object]) -> bytes:
    try:
        reply = pickle.dumps((call(), None))
    except CrawleryError as error:
        return pickle.dumps((None, error))
    except MemoryError:
        raise
    except Exception:
        return pickle.dumps((None, RuntimeError(traceback.format_exc())))
    if len(reply) > _MAX_REPLY_BYTES:
        raise MemoryError
    return reply
