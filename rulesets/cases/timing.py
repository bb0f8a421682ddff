import base64
import hashlib
import hmac
import inspect


def by_data_flow(key, body, given):
    expected = hmac.new(key, body, hashlib.sha256).hexdigest()
    # ruleid: timing-unsafe-signature-equal
    first = given == expected
    # ruleid: timing-unsafe-signature-not-equal
    if f"sha256={expected}" != given:
        return False
    # ok: timing-unsafe-signature-not-equal
    if len(given) != len(expected):
        return False
    # ok: timing-unsafe-signature-equal
    if expected == "":
        return False
    # ok: timing-unsafe-signature-equal
    assert given == expected
    return first and hmac.compare_digest(given, expected)


def verify(secret, body, signature):
    expected = hmac.new(secret, body, hashlib.sha256).hexdigest()
    # ruleid: timing-unsafe-signature-equal
    return signature == expected


def encoded(key, body, given):
    mac = hmac.new(key, digestmod="sha256")
    mac.update(body)
    # ruleid: timing-unsafe-signature-equal
    return base64.b64encode(mac.digest()).decode() == given


def keyed_digest(secret, body, given):
    # ruleid: timing-unsafe-signature-equal
    return hashlib.sha256(secret + body).hexdigest() == given


def checksum(body, given):
    # ok: timing-unsafe-signature-equal
    return hashlib.sha256(body).hexdigest() == given


def sends(client, key, body, wanted):
    response = client.post(body, hmac.new(key, body, "sha256").hexdigest())
    # ok: timing-unsafe-signature-equal
    return response.status == wanted


class Signer:
    def verify_signature(self, key, value, sig):
        # ruleid: timing-unsafe-signature-equal
        return sig == self.get_signature(key, value)

    def by_name(self, given, expected_mac):
        # ruleid: timing-unsafe-signature-not-equal
        return given != expected_mac

    def __eq__(self, other):
        # ok: timing-unsafe-signature-equal
        return self.signature == other.signature


def same_parameters(function, wanted):
    signature = inspect.signature(function)
    # ok: timing-unsafe-signature-equal
    return signature == wanted


def authenticate(request, user, settings, password):
    # ruleid: timing-unsafe-secret-comparison
    if request.headers.get("X-Key") != settings.API_KEY:
        return False
    # ok: timing-unsafe-secret-comparison
    if password != request.confirm_password or settings.API_KEY == "":
        return False
    # ruleid: timing-unsafe-secret-comparison
    return user.password == password


def expect(stream, expected_token):
    # ok: timing-unsafe-secret-comparison
    return stream.token == expected_token


def find(session, User, api_key):
    # ok: timing-unsafe-secret-comparison
    return session.query(User).filter(User.api_key == api_key)


def constant_time_compare(left, right):
    # ruleid: timing-unsafe-check-function
    return left == right


def same_width(left, right):
    # ok: timing-unsafe-check-function
    return left == right


def secure_compare(left, right):
    # ruleid: timing-unsafe-early-exit
    return all(a == b for a, b in zip(left, right, strict=True))


def same_cells(left, right):
    # ok: timing-unsafe-early-exit
    return all(a == b for a, b in zip(left, right, strict=True))


def admitted(request, settings):
    given, wanted = request.headers.get("X-Api-Key"), settings["SHOP_ADMIN_KEY"]
    # ruleid: timing-unsafe-configured-secret
    return given == wanted


def same_language(request, settings):
    given, wanted = request.headers.get("X-Language"), settings["LANGUAGE"]
    # ok: timing-unsafe-configured-secret
    return given == wanted
