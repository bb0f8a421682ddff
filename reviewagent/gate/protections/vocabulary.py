"""The words and texts that are a sign of protection. Every word list of this check is here."""

from __future__ import annotations

import functools
import re


class Words:
    """Matches whole words of identifiers and prose. `*` ends a stem, and `_` joins two words."""

    def __init__(self, listed: str) -> None:
        self._listed = listed

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        choices = (word.replace("*", r"[a-z]*").replace("_", " ?") for word in self._listed.split())
        return re.compile(rf"\b(?:{'|'.join(choices)})\b")

    def __call__(self, *texts: str) -> bool:
        return any(self._pattern.search(_words(text)) for text in texts)


@functools.lru_cache(4096)
def _words(text: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)).lower()


_ADVISORY = re.compile(r"\b(CVE-\d{4}-\d+|GHSA-\w{4}-|CWE-\d+|PYSEC-\d)|\b(Re|D)?DoS\b", re.ASCII)
_ATTACK = Words(
    "attack* vulnerab* exploit* malicious* untrusted xss ssrf xxe idor rce redos smuggl* spoof* hijack* "
    "(path|directory|dir)_travers* (sql|header|command|crlf|html|code|shell|log|argument|option)_injection* "
    "denial_of_service open_redirect* (zip|decompression|xml)_(bomb*|slip) clickjack* session_fixation "
    "(for_)security security_(reason*|risk*|issue*|fix*|hole*|check*|measure*|problem*|concern*) "
    "privilege_escalation constant_time be_leaked (prevent*|avoid*|not)_leak*"
)


def names_attack(text: str) -> bool:
    """For comments and commit messages."""
    return bool(_ADVISORY.search(text)) or _ATTACK(text)


# Who may do what.
ACCESS = Words(
    "permission* perms? permit* authori[sz]* unauthori[sz]* authenticat* unauthenticated authed forbid* denied deny "
    "csrf xsrf admins? superuser staff owner* owns? privileg* roles? logged_in login_required anonymous "
    "(has|check|can|verify|require)_access access_control acl (require*|check|verify|ensure)_(auth|login|user|token|api_key) "
    "(auth|jwt|token|key|login)_required current_(active_)?user 401 403 throttl* rate_limit* limiter "
    "can_(edit|view|read|write|delete|change|manage) passes_test"
)
# Whether something can be trusted.
TRUST = Words(
    "safe safer unsafe secure insecure security trusted untrusted suspicious dangerous disallow* blocked banned "
    "(black|white|deny|allow|block)_list* allowed_(host|origin|scheme|domain|extension|ip|url|path|protocol)s? "
    "signature hmac compare_digest constant_time* (check|verify)_password revoked expired "
    "is_(relative_to|abs|absolute|link|symlink|private|loopback|global) common_(path|prefix) same_file pardir "
    "same_origin traversal bomb"
)
LIMIT = Words("max* limit* quota too_(many|large|long|big|deep|much) exceed* 413 429")
CHECKING = Words(
    "check* validat* verif* ensure* assert* require* enforce* guard* reject* authori[sz]e* is_valid"
)
SANITISING = Words(
    "escape escaped escaping escapejs quote quoteattr saniti[sz]* safe safer secure defuse* bleach redact* scrub* "
    "mask censor* restricted sandbox* format_html strip_tags urlencode real_path norm_path "
    "compare_digest constant_time* (hash|make)_password password_hash"
)
# These often only tidy a value.
TIDYING = Words("clean* normali[sz]* canonical* abs_path base_name resolve unquote* encode_*")
NOT_SANITISING = Words(
    "mark_safe safe_(string|text|data|repr|str|int|float|decode|unicode) thread_safe url_safe"
)
ENDS_SESSION = Words(
    "(invalidate|revoke|clear|flush)_(all_)?(user_)?(sessions?|tokens?) session_(clear|flush|regenerate)"
)
FINDS_FAULT = Words(
    "unsafe insecure dangerous forbid* disallow* denied blocked banned invalid bad illegal private"
)
PLACE = Words("path* file_name folder location url uri next")
VISITED = Words("visited ancestors")
SECRET = Words("authorization cookie password secret api_key")
REFUSING = Words("abort fail deny reject refuse die exit send_error add_error bad_request forbid*")
ERROR = Words("errors? err invalid bad_request forbid* denied unauthori[sz]ed not_allowed no_access login")
LOGGING = Words("log logger logging warn warning warnings print debug")
# Refusals that are about the programmer's mistakes or the platform, and not about input.
MISUSE = Words(
    "type_error not_implemented* import_error attribute_error stop_(async_)?iteration deprecat* improperly_configured "
    "(not|cannot|to)_import (not|pip)_install* version* platform py_\\d+ skip* unreachable"
)
DENY_LIST = Words(
    "unsafe insecure dangerous forbid* disallow* deny denied (black|block)_list* blocked banned sensitive "
    "restricted protected secrets? admin_only (remove|strip|redact|hide|hidden|scrub)_(headers?|fields?|keys?|settings) "
    "(bad|invalid|illegal|escape)_(chars?|characters|names?|strings|table|map) escapes read_only_fields"
)
ALLOW_LIST = Words(
    "(allowed|safe|trusted|permitted)_(\\w+_)?(tags?|attr*|protocols?|schemes?|hosts?|origins?|extensions?|algorithms?|"
    "builtins|methods|ips?) algorithms (csrf|auth|login)_exempt*"
)
# Options, by the value that is the safe one.
SAFE_WHEN_ON = Words(
    "verify* secure http_only auto_escape escape saniti[sz]e* safe safe_mode sandbox* csrf* xsrf* no_network forbid* "
    "check_(hostname|origin|cert*|signature|permissions?) validate_cert* require_(auth*|https|tls|ssl|login) "
    "weights_only strict_(parsing|mode) ssl_redirect nosniff write_only"
)
SAFE_WHEN_OFF = Words(
    "unsafe insecure resolve_entities load_dtd huge_tree trust_(remote*|env) follow_symlinks "
    "allow_(pickle|unsafe*|dangerous*|all*|any*|redirects|html|dotted*|private*|remote*|anonymous)"
)
EXEMPTING = Words("exempt allow_any login_not_required")
SECURITY_HEADER = re.compile(
    r"(?i)content-security-policy|x-frame-options|x-content-type-options|strict-transport-security|referrer-policy"
    r"|cross-origin-(opener|resource)-policy|no-store|noopener"
)
# What climbs out of a folder, ends a line, a string or a tag, or starts an option.
_HOSTILE = re.compile(
    r"""[\0\r\n\\<>"'`;|&]+|\.\.[/\\]?|[/\\]\.\.[/\\]?|//+|/\\|__|--|(?i:(javascript|vbscript|data|file):/*)"""
)


def is_hostile(value: object) -> bool:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return isinstance(text, str) and bool(_HOSTILE.fullmatch(text))


LOGIN = Words(
    "login_required logged_in authenticated authed auth jwt_required token_required "
    "current_(active_)?user require*_(login|user|token)"
)
ROLE = Words(
    "admins? superuser staff roles? perms? permissions? privileg* owner* scopes? passes_test "
    "can_(access|edit|view|change|delete|manage)"
)
EVERY_REQUEST = Words("before_(app_)?request middleware dispatch")
CURRENT_USER = Words(
    "current_(active_)?user (request|g|self)_user session_(get_)?(user*|uid) get_jwt_identity"
)
USER_ID = Words("(user|owner|tenant)_(id|pk)")
# Lists of what a request or a value must pass, and their entries that protect.
STACK = Words("middlewares? (permission|authentication|throttle)_classes validators decorators dependencies")
PROTECTIVE_ENTRY = Words(
    "csrf* security x_frame* auth* is_(admin*|owner*|staff) permission* login* throttle* "
    "\\w*validator length regexp current_(active_)?user"
)
WEAK_PERMISSION = Words("allow_any is_authenticated")
RISKY_ENTRY = re.compile(
    r"(?i)\*|none|script|iframe|object|embed|style|svg|on[a-z]+|javascript|data|file"
    r"|eval|exec|open|getattr|__\w+__|\.?(php|exe|html?|sh|py|js|svg)"
)
SAFE_NAME = Words("safe valid allowed")
OWNER = Words("owner* owns? author passes_test")
# Tests of who is calling, and answers to those who may not.
CALLER = Words(
    "authenticated anonymous logged_in current_(active_)?user (request|g)_user in_session "
    "session_(get_)?(user*|uid|logged*|admin|role|is|email) "
    "authorization api_key is_(admin|staff|superuser) has_perm* "
    "(verify|validate|decode|check)_(token|jwt|auth*) token_validator"
)
TURNED_AWAY = Words("401 403 unauthori[sz]ed forbidden permission_denied login")
PUBLIC_ROUTE = Words(
    "log_(in|out|on) sign_(in|up|out) regist* token refresh oauth* sso callback web_hooks? (reset|forgot*|recover*) "
    "password_recovery confirm* verif* activat* unsubscribe health* healthz ready* live* ping status version metrics "
    "index home* landing about contact terms privacy help faq docs static assets favicon robots sitemap public "
    "captcha feed rss well_known not_found handler_\\d+ error"
)
PUBLIC_MARK = Words("allow_any login_not_required public allow_anonymous (auth|login)_exempt no_auth")
FOR_OPERATORS = Words(
    "admin debug audit secrets? config env logs backup dump (create|init|reset|populate)_(db|database)"
)
