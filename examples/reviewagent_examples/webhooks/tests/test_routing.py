from relay.routing import subscribers

BILLING = {"event": "paid", "url": "https://billing.example"}
ARCHIVE = {"event": "*", "url": "https://archive.example"}


def test_event_reaches_its_subscribers():
    assert subscribers([BILLING, ARCHIVE], {"type": "paid"}) == [BILLING["url"], ARCHIVE["url"]]


def test_other_events_are_not_sent():
    assert subscribers([BILLING], {"type": "shipped"}) == []
