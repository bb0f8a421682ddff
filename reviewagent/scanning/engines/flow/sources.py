"""Where outside data enters: the request object, and the parameters of views and resolvers."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import field

from reviewagent.frozen import frozen
from reviewagent.scanning.engines.flow.modules import Definition, Module, Scope
from reviewagent.scanning.engines.flow.values import Taint, words

REQUEST = "request"
_FRAMEWORKS = words(
    "flask django rest_framework fastapi starlette tornado bottle falcon quart sanic werkzeug pyramid "
    "webob litestar ninja connexion flask_restful flask_restx cherrypy graphene strawberry ariadne"
)
_SERVER_PARTS = words(
    "GET POST FILES COOKIES META args form forms query_params path_params match_info get_json get_data "
    "get_param view_args"
)
# HTTP clients have a `request` with these too.
_SHARED_PARTS = words(
    "values files json data body cookies headers query query_string rel_url params arguments media post "
    "text read stream referrer user_agent multipart get_media"
)
# Redirecting to one's own address is usual.
_OWN_ADDRESS = frozenset({"path", "path_info", "full_path", "url", "get_full_path"})
_LOCAL = frozenset({"redirect", "ssrf", "header"})
_WSGI_KEY = re.compile(
    r"QUERY_STRING|REQUEST_URI|RAW_URI|HTTP_(X_\w+|COOKIE|REFERER|USER_AGENT|ORIGIN|AUTHORIZATION)|wsgi\.input"
)
# A form checks that an address or a name is well formed, not where it leads.
_FREE_FIELD = re.compile(
    r"(\w+_)?(url|uri|link|next|host|path|filename|name|username|q|query|search|term|command|expression|text"
    r"|message|comment|password)"
)
_ROUTE = re.compile(
    r"(?:[\w.]+\.)?(route|get|post|put|patch|delete|api_route|websocket)\((?:\w+=)?(['\"])(/.*?|)\2"
)
_GRAPHQL = re.compile(r"strawberry\.(field|mutation|subscription)|\w+\.(field|source)\('")
_VERBS = ("get", "post", "put", "patch", "delete")
_RESPONDS = re.compile(r"Response\w*\(|\b(render|redirect)\(")
# What a route that is declared elsewhere has usually converted to a number or a slug.
_CONVERTED = re.compile(r"(\w+_)?(id|pk|slug|uuid|uid\w*|year|month|day|week|num|number|count|size|version)")
_SUPPLIED = frozenset(
    {"self", "cls", "request", "req", "db", "session", "user", "current_user", "info", "root"}
)
_TEXT_TYPE = re.compile(
    r"([\w.]+\[)*(str|bytes|dict|list|List|Dict|Any|UploadFile|HttpUrl|AnyUrl|EmailStr|OAuth2PasswordRequestForm"
    r"|[\w.]+(In|Request|Body|Payload|Create|Update|Input|Form|Schema|Params|Query))\b(?!\[(int|float))"
)
NUMBER_TYPE = re.compile(
    r"([\w.]+\[)*(int|float|bool|(uuid\.)?UUID|Decimal|date|datetime|Literal\[.*)(\W.*)?"
)
_CONSTRAINED = re.compile(r"\b(Depends|Security)\(|Literal\[|\b(pattern|regex)=")


@frozen
class View:
    """A function that the framework calls, and whose result goes to the client."""

    inputs: list[str] = field(default_factory=list)  # its parameters that hold the client's text
    returns_html: bool = False
    # Whether the framework sends every attribute of an object that it returns.
    returns_objects: bool = False


def serves_requests(module: Module) -> bool:
    return not _FRAMEWORKS.isdisjoint(module.packages) or any(
        name.startswith("aiohttp.web") for name in module.imports.values()
    )


def taint_of_part(owner: str, key: str, scope: Scope) -> Taint | None:
    """The outside data, if any, that this attribute or item of something so named holds."""
    last = owner.rpartition(".")[2]
    origin = (REQUEST, key)
    if last in ("request", "req", "Request()", "HttpRequest()") or owner == "info.context":
        if owner.startswith(("urllib", "requests.")) or re.search(
            r"(?i)\b(resp\w*|r|e|exc)\.request$", owner
        ):
            return None
        if key in _SERVER_PARTS or (key in _SHARED_PARTS and serves_requests(scope.module)):
            return Taint(origin, frozenset({"header"}))
        return Taint(origin, _LOCAL) if key in _OWN_ADDRESS and serves_requests(scope.module) else None
    if key[:1].isupper() or key == "wsgi.input":
        return (
            Taint(origin, _LOCAL) if key == "PATH_INFO" else _raw(key) if _WSGI_KEY.fullmatch(key) else None
        )
    if owner == "scope" and (key == "query_string" or (key == "path" and "receive" in scope.text)):
        return Taint(origin, _LOCAL)
    if last in ("cleaned_data", "validated_data") and _FREE_FIELD.fullmatch(key):
        return Taint((REQUEST, "form", key), frozenset({"header"}))
    if key == "data" and _FREE_FIELD.fullmatch(last) and re.search(r"(?i)form(\(\))?\.\w+$", owner):
        return Taint((REQUEST, "form", last), frozenset({"header"}))
    if key in ("payload", "parse_args") and not scope.module.packages.isdisjoint(
        {"flask_restx", "flask_restful", "flask_restplus"}
    ):
        return (
            Taint(origin, frozenset({"header", "fields"}))
            if re.search(r"(?i)api|ns|namespace|pars", owner)
            else None
        )
    if last == "websocket" and key in ("receive_text", "receive_json"):
        return _raw(key)
    return _taint_of_handler(owner, key, scope) if owner.startswith("self") else None


def _raw(key: str) -> Taint:
    return Taint((REQUEST, key), frozenset({"header"}))


def _taint_of_handler(owner: str, key: str, scope: Scope) -> Taint | None:
    bases = scope.owner.bases if scope.owner else ""
    if re.fullmatch(r"get_((query_|body_)?arguments?|cookie)", key):
        return _raw(key) if "Handler" in bases or "tornado" in scope.module.packages else None
    if re.search(r"(HTTP|Base|Stream|Datagram)RequestHandler\b", bases):
        if (owner, key) in (("self", "headers"), ("self", "rfile"), ("self.request", "recv")):
            return _raw(key)
        return Taint((REQUEST, key), _LOCAL) if (owner, key) == ("self", "path") else None
    is_captured = owner == "self.kwargs" and "View" in bases and not _CONVERTED.fullmatch(key)
    return Taint((REQUEST, "path", key), frozenset({"header"})) if is_captured else None


def is_converted(name: str) -> bool:
    return bool(_CONVERTED.fullmatch(name))


def view_of(function: Scope, is_model: Callable[[ast.expr], bool]) -> View | None:
    """`is_model` says whether an annotation names a class whose fields the framework fills from the body."""
    if not isinstance(node := function.node, Definition):
        return None
    module, names = function.module, [parameter.arg for parameter in function.parameters]
    texts = _text_parameters(function, node, is_model)
    is_flask = not module.packages.isdisjoint({"flask", "quart", "bottle"})
    if (address := _address(function, node)) is not None:
        typed = re.findall(r"<(?:int|float|uuid|any\(.*?\)):(\w+)>|<(\w+):(?:int|float)>", address)
        inputs = [name for name in texts if all(name not in pair for pair in typed)]
        if is_flask and ("fastapi" not in module.packages or ".route(" in function.text):
            # A decorator may supply the others.
            return View(
                [name for name in inputs if re.search(rf"[<:]{name}[>:]", address)], returns_html=True
            )
        options = " ".join(function.decorators)
        is_filtered = "response_model" in options or node.returns is not None
        return View(inputs, "HTMLResponse" in options, "fastapi" in module.packages and not is_filtered)
    if any(
        re.search(r"\.(error_?handler|app_errorhandler|exception_handler)\(", each)
        for each in function.decorators
    ):
        return View(returns_html=is_flask)
    is_graphene = names[1:2] in (["info"], ["_info"]) and re.match("resolve_|mutate", node.name)
    if is_graphene or any(map(_GRAPHQL.match, function.decorators)):
        declared = function.owner.text if function.owner else ""
        numbers = re.findall(
            r"(\w+)\s*=\s*(?:\w+\.)?(?:Argument\((?:\w+\.)?)?(?:Int|Float|Boolean)\b", declared
        )
        own = [each.arg for each in node.args.args[:2]] if "strawberry" not in module.packages else []
        return View([name for name in texts if name not in numbers and name not in own])
    if _is_routed_elsewhere(function, node, names):
        return View([name for name in texts if not is_converted(name) and name != "format"])
    return None


def _address(function: Scope, node: Definition) -> str | None:
    if routes := [route[3] for each in function.decorators if (route := _ROUTE.match(each))]:
        return " ".join(routes)
    text = function.module.source.text
    if "add_url_rule" in text or "add_api_route" in text:
        added = re.search(
            rf"add_(?:url_rule|api_route)\(\s*['\"](.*?)['\"][^()]*[ =]{node.name}\s*[,)]", text
        )
        return added[1] if added else None
    return None


def _is_routed_elsewhere(function: Scope, node: Definition, names: list[str]) -> bool:
    if function.owner:
        is_handler = re.search(r"(View|ViewSet|Handler|Resource)\b", function.owner.bases)
        return node.name in _VERBS and bool(is_handler) and serves_requests(function.module)
    if names[:1] != ["request"] or node.name[0] == "_" or not _RESPONDS.search(function.text):
        return False
    return len(re.findall(rf"(?<![\w.]){node.name}\(", function.module.source.text)) == 1


def _text_parameters(function: Scope, node: Definition, is_model: Callable[[ast.expr], bool]) -> list[str]:
    positional = [*node.args.posonlyargs, *node.args.args]
    defaults: dict[ast.arg, ast.expr | None] = dict(
        zip(reversed(positional), reversed(node.args.defaults), strict=False)
    )
    defaults |= zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)

    def is_text(parameter: ast.arg) -> bool:
        kind = ast.unparse(parameter.annotation) if parameter.annotation else "str"
        default = ast.unparse(given) if (given := defaults.get(parameter)) else ""
        if "PasswordRequestForm" in kind or (
            parameter.annotation and not default and is_model(parameter.annotation)
        ):
            return True
        is_free = not _CONSTRAINED.search(f"{kind} {default}") and not kind.endswith(
            ("HttpRequest", ".Request")
        )
        return is_free and parameter.arg not in _SUPPLIED and bool(_TEXT_TYPE.match(kind))

    return [each.arg for each in function.parameters if each is not node.args.vararg and is_text(each)]
