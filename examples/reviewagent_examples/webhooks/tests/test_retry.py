from relay.retry import seconds_to_wait


def test_wait_doubles():
    assert [seconds_to_wait(attempt) for attempt in range(4)] == [1, 2, 4, 8]


def test_wait_is_capped():
    assert seconds_to_wait(10) == 300
