from crawler.engine.worker.heartbeat import BEAT_SECONDS
from crawler.frontier.redis.layout import LEASE_SECONDS
from crawler.runtime.supervision import time_limits as limits


def test_a_lease_outlasts_many_late_heartbeats():
    assert LEASE_SECONDS >= 10 * BEAT_SECONDS


def test_a_frozen_workers_leases_expire_well_before_its_supervisor_counts_a_crash():
    assert limits.SILENT_WORKER > LEASE_SECONDS + 2 * BEAT_SECONDS


def test_the_supervisor_acts_before_the_workers_own_timer_even_if_that_was_about_to_be_reset():
    shortest_timer = limits.EXIT_TIMER - limits.EXIT_TIMER_RESET_INTERVAL - limits.WATCHDOG_INTERVAL
    assert shortest_timer > limits.SILENT_WORKER + limits.SUPERVISOR_INTERVAL


def test_a_healthy_worker_pings_many_times_within_each_of_the_supervisors_limits():
    assert limits.WATCHDOG_INTERVAL < limits.SUPERVISOR_INTERVAL
    assert limits.SILENT_WORKER_AT_SHUTDOWN >= 10 * limits.WATCHDOG_INTERVAL
    assert limits.SILENT_WORKER_AT_SHUTDOWN < limits.SILENT_WORKER < limits.SILENT_WORKER_AT_STARTUP
