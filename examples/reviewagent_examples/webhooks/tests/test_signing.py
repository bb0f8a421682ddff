from relay.signing import is_authentic, sign

KEY = b"for tests only"


def test_signed_body_is_accepted():
    assert is_authentic(KEY, b'{"total": 12}', sign(KEY, b'{"total": 12}'))


def test_altered_body_is_refused():
    assert not is_authentic(KEY, b'{"total": 99}', sign(KEY, b'{"total": 12}'))
