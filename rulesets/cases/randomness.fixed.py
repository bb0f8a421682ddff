import hashlib
import random
import secrets
import time
import uuid
from random import choice

ALPHABET = "abcdef"


def issue(user, store, vocabulary):
    # ruleid: weak-random-choice
    token = "".join(secrets.choice(ALPHABET) for _ in range(24))
    # ruleid: weak-random-choice
    user.password = "".join([secrets.choice(ALPHABET) for _ in range(12)])
    # ruleid: weak-random-secret
    otp: int = secrets.SystemRandom().randint(100000, 999999)
    # ruleid: weak-random-secret
    store.save(api_key="".join(secrets.SystemRandom().choices(ALPHABET, k=32)))
    # ruleid: weak-random-secret
    store.save({"reset_code": secrets.SystemRandom().randrange(10**6)})
    # ok: weak-random-secret
    store.save({"reset_code": otp, "shard": random.randrange(8)}, salt=b"", delay=random.random())
    # ok: weak-random-choice
    token = random.choice(vocabulary)
    # ok: weak-random-choice
    colour = random.choice(ALPHABET)
    # ok: weak-random-choice
    token = "".join(secrets.choice(ALPHABET) for _ in range(24))
    # ok: weak-random-secret
    otp = secrets.SystemRandom().randint(100000, 999999)
    return token, colour


def new_session_id():
    # ruleid: weak-random-secret
    return hex(secrets.SystemRandom().getrandbits(128))


def refresh_access_token(client):
    # ok: weak-random-secret
    time.sleep(random.random())
    return client.refresh()


def by_way_of_a_list():
    # ruleid: weak-random-choice
    characters = [secrets.choice(ALPHABET) for _ in range(24)]
    token = "".join(characters)
    return token


def predictable(user):
    # ruleid: predictable-secret
    user.reset_token = hashlib.sha256(str(time.time()).encode()).hexdigest()
    # ruleid: predictable-secret
    user.api_key = uuid.uuid1().hex
    generator = random.Random(user.id)
    # ruleid: predictable-secret
    user.otp = generator.randrange(10**6)
    # ok: predictable-secret
    user.api_key = uuid.uuid4().hex


def short_id(length: int = 8) -> str:
    """Return a cryptographically secure id."""
    # ruleid: weak-random-secret
    return hex(secrets.SystemRandom().getrandbits(8 * length))


def quick_id(length):
    """Return an id that is not cryptographically secure."""
    # ok: weak-random-secret
    return hex(random.getrandbits(8 * length))


def letters(count):
    return "".join(random.choices("abcdef", k=count))


def enrol(user):
    # ruleid: weak-random-helper
    user.api_key = letters(32)
    # ok: weak-random-helper
    user.nickname = letters(8)
