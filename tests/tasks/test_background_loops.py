import threading
import time

from tasks.background_loops import BackgroundLoops


def test_ending_the_loops_waits_for_a_step_that_is_under_way():
    loops, has_begun, finished = BackgroundLoops(), threading.Event(), []

    def slow_step():
        has_begun.set()
        time.sleep(0.5)
        finished.append(True)
        return 60

    loops.start(slow_step)
    assert has_begun.wait(10)
    loops.end()
    assert finished == [True]
