"""Signals cancel the work in hand, and mean what they usually do afterwards."""

import signal

import pytest

from reviewagent.cli.progress import watching


@pytest.fixture(autouse=True)
def usual_handlers():
    previous = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.default_int_handler),
        signal.SIGHUP: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    }
    yield
    for number, handler in previous.items():
        signal.signal(number, handler)


def test_ctrl_c_works_at_the_question_after_one_that_came_too_late():
    with watching() as monitor:
        signal.raise_signal(signal.SIGINT)

    assert monitor.cancelled
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("inherited", "stops"), [(signal.SIG_DFL, True), (signal.SIG_IGN, False)])
def test_a_hang_up_stops_the_work_except_under_nohup(inherited, stops):
    signal.signal(signal.SIGHUP, inherited)

    with watching() as monitor:
        signal.raise_signal(signal.SIGHUP)

    assert monitor.cancelled == stops
