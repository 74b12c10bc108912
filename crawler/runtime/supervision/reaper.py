"""The reaper: the parent of forked workers, which tells their supervisor how each one ends.

A launcher replaces itself with this script once it has forked them, and so gives back its memory.

usage: reaper.py SOCKET PID...
"""

import os
import sys


def main(supervisor_socket: int, pids: list[int]) -> None:
    positions = {pid: position for position, pid in enumerate(pids)}
    while positions:
        pid, status = os.wait()
        if pid in positions:
            report = b"ended %d %d\n" % (positions.pop(pid), os.waitstatus_to_exitcode(status))
            try:  # noqa: SIM105 - importing contextlib would take as long as the rest of this script.
                os.write(supervisor_socket, report)
            except OSError:
                pass  # The supervisor has died, which the workers notice by themselves.


if __name__ == "__main__":
    main(int(sys.argv[1]), list(map(int, sys.argv[2:])))
