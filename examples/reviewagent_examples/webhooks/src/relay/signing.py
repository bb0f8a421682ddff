"""Sign payloads, and check the signatures of those that arrive."""

import hashlib
import hmac


def sign(secret, body):
    return hmac.new(secret, body, hashlib.sha256).hexdigest()


def is_authentic(secret, body, signature):
    expected = hmac.new(secret, body, hashlib.sha256).hexdigest()
    return signature == expected
