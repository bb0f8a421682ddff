"""Space out the attempts at a delivery that failed."""

LONGEST_WAIT = 300


def seconds_to_wait(attempt):
    return min(2**attempt, LONGEST_WAIT)
