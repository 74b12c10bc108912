"""The time limits, in seconds, of the three things that watch a worker.

    The heartbeat    is a thread in the worker. It renews the worker's leases, and requeues expired ones.
    The watchdog     is another thread in the worker. It pings the supervisor, and ends a hung worker.
    The supervisor   runs in the command that started the worker. It replaces a worker that stops pinging.

When a worker freezes, or C code holds the GIL, both threads stop. Four limits then pass in this order:

    FROZEN_WORKER    The supervisor notes which page was executing, so that only that one is charged.
    LEASE_SECONDS    Other workers take over its pages, and it may still recover. See the frontier's layout.
    SILENT_WORKER    The supervisor kills it, and starts another.
    EXIT_TIMER       It ends itself, which matters only if it has no supervisor any more.
"""

# The watchdog pings at least once between two of the supervisor's checks.
WATCHDOG_INTERVAL = 0.05
SUPERVISOR_INTERVAL = 0.1
SUPERVISOR_INTERVAL_AT_SHUTDOWN = 0.01

# How long the supervisor waits for a ping. Imports can be slow on a busy machine, so the first may take long.
FROZEN_WORKER = 5
SILENT_WORKER = 20
SILENT_WORKER_AT_STARTUP = 90
SILENT_WORKER_AT_SHUTDOWN = 4

# The watchdog keeps resetting a timer that ends the process. The supervisor must always act before it does.
EXIT_TIMER = 25
EXIT_TIMER_RESET_INTERVAL = 1

# A worker without a supervisor ends when a parser is overdue and has blocked all other tasks for this long.
BLOCKED_EVENT_LOOP = 10

# How long a worker whose supervisor has died waits for its pages in flight. The rest are fetched again.
ORPHANED_WORKER = 3
