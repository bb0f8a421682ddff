import cgi
import html
import http.client
import importlib
import json
import os
import pickle
import re
import shlex
import shutil
import socket
import subprocess
from base64 import b64decode
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qs, quote, unquote, urlparse
from urllib.request import Request, build_opener, urlopen

import aiohttp
import httpx
import jinja2
import tornado.web
from django.db.models.expressions import RawSQL
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from fastapi import Depends, FastAPI, Query
from fastapi.responses import FileResponse, RedirectResponse
from flask import Flask, abort, redirect, render_template_string, request, send_file, send_from_directory
from ldap.filter import escape_filter_chars
from lxml import etree
from markupsafe import Markup
from shop import ALLOWED, API_URL, ROOT, Document, FetchRequest, Kind, db, url_for
from sqlalchemy import select, text
from werkzeug.utils import secure_filename

import requests

app = Flask(__name__)
api = FastAPI()


def sql(cursor):
    name = request.args["name"]
    # ruleid: request-sql-injection
    cursor.execute(f"SELECT * FROM t WHERE name = '{name}'")
    query = "SELECT * FROM t WHERE 1"
    query += " ORDER BY " + request.args.get("sort", "id")
    # ruleid: request-sql-injection
    cursor.execute(query)
    # ruleid: request-sql-injection
    db.session.execute(text("SELECT * FROM t WHERE name = '{}'".format(name)))
    # ruleid: request-sql-injection
    RawSQL("name = '%s'" % name, [])
    # ruleid: request-sql-injection
    Document.objects.extra(where=[f"name = '{name}'"])
    clauses = []
    clauses.append(f"name = '{name}'")
    # ruleid: request-sql-injection
    cursor.execute("SELECT * FROM t WHERE " + " AND ".join(clauses))
    # ok: request-sql-injection
    cursor.execute("SELECT * FROM t WHERE name = ?", (name,))
    # ok: request-sql-injection
    cursor.execute(f"SELECT * FROM t LIMIT {int(name)}")
    statement = select(Document).where(Document.name == name)
    # ok: request-sql-injection
    db.session.execute(statement)
    marks = ",".join("?" for _ in request.args.getlist("id"))
    # ok: request-sql-injection
    cursor.execute(f"SELECT * FROM t WHERE id IN ({marks})", request.args.getlist("id"))
    direction = "DESC" if request.args.get("down") else "ASC"
    # ok: request-sql-injection
    cursor.execute(f"SELECT * FROM t ORDER BY {ALLOWED[name]}, {ALLOWED.get(name, 'id')} {direction}")
    if name not in ALLOWED:
        abort(400)
    # ok: request-sql-injection
    cursor.execute(f"SELECT * FROM t ORDER BY {name}")


@app.route("/rows/<int:number>/<name>")
def rows(number, name):
    # ok: request-sql-injection
    db.execute(f"SELECT * FROM t WHERE id = {number}")
    # ruleid: request-sql-injection
    db.execute(f"SELECT * FROM t WHERE name = '{name}'")


@api.get("/items")
async def items(limit: int, kind: Kind, term: Annotated[str, Query()], owner: str = Depends(db)):
    # ok: request-sql-injection
    await db.fetch(f"SELECT * FROM {kind.value} WHERE owner = {owner} LIMIT {limit}")
    # ruleid: request-sql-injection
    await db.fetch(f"SELECT * FROM t WHERE name = '{term}'")


def commands():
    name = request.form["name"]
    # ruleid: request-command-injection
    os.system("show " + name)
    # ruleid: request-command-injection
    subprocess.run(["sh", "-c", f"show {name}"])
    # ruleid: request-command-injection
    subprocess.run(shlex.split(name))
    # ruleid: request-command-injection
    subprocess.run([name, "--version"])
    # ok: request-command-injection
    subprocess.run(["show", "--", name])
    command = ["show"]
    command.append(name)
    command += ["--name", name]
    # ok: request-command-injection
    subprocess.run(command)
    # ok: request-command-injection
    os.system("show " + shlex.quote(name))


def code(handlers):
    source = request.get_json()["source"]
    # ruleid: request-code-injection
    eval(source)
    # ok: request-code-injection
    json.loads(source)
    # ruleid: request-chooses-code
    importlib.import_module(source)
    # ok: request-chooses-code
    getattr(handlers, f"on_{source}")()
    # ruleid: request-template-injection
    render_template_string("Hello " + source)
    # ruleid: request-template-injection
    jinja2.Template(source)
    # ok: request-template-injection
    render_template_string("Hello {{ name }}", name=source)
    # ruleid: request-format-string
    source.format(user=handlers)
    # ok: request-format-string
    "Hello {}".format(source)


def wsgi_page(environ, start_response):
    page = parse_qs(environ["QUERY_STRING"])["page"][0]
    # ruleid: request-path-traversal
    with open(os.path.join(ROOT, page), "rb") as f:
        body = f.read()
    # ruleid: request-path-traversal
    (Path(ROOT) / environ.get("PATH_INFO", "").lstrip("/")).read_bytes()
    # ruleid: request-header-injection
    start_response("200 OK", [("X-Page", page)])
    # ok: request-header-injection
    start_response("200 OK", [("X-Page", quote(page)), ("Content-Length", str(len(body)))])
    # ruleid: request-open-redirect
    start_response("302 Found", [("Location", page)])


def files():
    name = request.args["name"]
    upload = request.files["file"]
    # ruleid: request-path-traversal
    send_file(f"{ROOT}/{name}")
    # ruleid: request-path-traversal
    shutil.rmtree(ROOT / name)
    # ruleid: request-path-traversal
    upload.save(os.path.join(ROOT, upload.filename))
    # ok: request-path-traversal
    upload.save(os.path.join(ROOT, secure_filename(upload.filename)))
    # ok: request-path-traversal
    send_from_directory(ROOT, name)
    # ok: request-path-traversal
    os.remove(os.path.join(ROOT, os.path.basename(name)))
    # ok: request-path-traversal
    (ROOT / Path(name).name).write_bytes(upload.read())
    # ok: request-path-traversal
    send_file(Document.objects.get(name=name).path)


def prefix_checked_before_normalising():
    path = os.path.join(ROOT, request.args["name"])
    if not path.startswith(ROOT):
        abort(404)
    # ruleid: request-path-traversal
    return send_file(path)


def prefix_checked():
    path = os.path.realpath(os.path.join(ROOT, request.args["name"]))
    if not path.startswith(ROOT + os.sep):
        abort(404)
    # ok: request-path-traversal
    return send_file(path)


def common_path_checked():
    path = os.path.abspath(os.path.join(ROOT, request.args["name"]))
    if os.path.commonpath([ROOT, path]) != ROOT:
        abort(404)
    # ok: request-path-traversal
    return send_file(path)


@api.get("/files/{name:path}")
def download(name: str):
    path = (ROOT / name).resolve()
    # ruleid: request-path-traversal
    FileResponse(path)
    if not path.is_file() or not path.is_relative_to(ROOT):
        raise LookupError(name)
    # ok: request-path-traversal
    return FileResponse(path)


def django_download(request, filename):
    # ruleid: request-path-traversal
    return HttpResponse(open(os.path.join(ROOT, filename)))


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        # ruleid: request-path-traversal
        Path(ROOT, unquote(urlparse(self.path).path)).read_text()
        # ruleid: request-deserialization
        pickle.loads(self.rfile.read(100))
        # ruleid: request-header-injection
        self.send_header("X-Name", cgi.FieldStorage().getvalue("name"))


class Store:
    def read(self):
        # ok: request-path-traversal
        return Path(self.path).read_text()


class Reports(tornado.web.RequestHandler):
    def get(self, name):
        # ruleid: request-path-traversal
        os.remove(ROOT + name)
        # ruleid: request-open-redirect
        self.redirect(self.get_argument("next"))


def fetches(cache):
    url = request.args["url"]
    # ruleid: request-ssrf
    requests.get(url, timeout=5)
    # ruleid: request-ssrf
    httpx.request("GET", f"https://{url}/status")
    # ruleid: request-ssrf
    urlopen(Request(url))
    # ruleid: request-ssrf
    build_opener().open(url)
    # ruleid: request-ssrf
    http.client.HTTPConnection(urlparse(url).netloc)
    # ruleid: request-ssrf
    socket.create_connection((url, 80))
    # ok: request-ssrf
    requests.get(f"https://api.example/items/{url}")
    # ok: request-ssrf
    requests.get(f"{API_URL}/items/{url}")
    # ok: request-ssrf
    requests.get(API_URL + "/items/" + url, params={"url": url})
    # ok: request-ssrf
    cache.get(url)


def scheme_checked():
    url = request.args["url"]
    if urlparse(url).scheme != "https" or not url.startswith("https://"):
        abort(400)
    # ruleid: request-ssrf
    requests.get(url)


def host_checked():
    url = request.args["url"]
    parts = urlparse(url)
    if parts.hostname not in ALLOWED:
        abort(400)
    # ok: request-ssrf
    requests.get(url)


async def aiohttp_proxy(request):
    async with aiohttp.ClientSession() as session:
        # ruleid: request-ssrf
        await session.get(request.query["url"])
        body = await request.json()
        # ruleid: request-ssrf
        await session.post(body["callback"])


@api.post("/fetch")
async def fetch(body: FetchRequest):
    async with httpx.AsyncClient() as client:
        # ruleid: request-ssrf
        await client.get(body.url)
    # ruleid: request-open-redirect
    return RedirectResponse(url=body.url)


def redirects(request):
    target = request.GET.get("next", "/")
    # ruleid: request-open-redirect
    HttpResponseRedirect(target)
    # ruleid: request-open-redirect
    redirect(request.args.get("next") or url_for("home"))
    # ok: request-open-redirect
    redirect(url_for("home", page=target))
    # ok: request-open-redirect
    redirect(f"/search?q={target}")
    # ok: request-open-redirect
    redirect(request.path)
    if url_has_allowed_host_and_scheme(target, ALLOWED):
        # ok: request-open-redirect
        redirect(target)


@app.route("/hello")
def hello():
    name = request.args["name"]
    # ruleid: request-xss
    Markup(name)
    # ruleid: request-xss
    HttpResponse(f"<h1>{name}</h1>")
    # ruleid: request-xss
    HttpResponse("<p>" + name + "</p>")
    # ok: request-xss
    HttpResponse(f"<h1>{html.escape(name)}</h1>")
    # ok: request-xss
    HttpResponse(f"Hello {name}", content_type="text/plain")
    # ok: request-xss
    Markup("<b>{}</b>").format(name)
    if name:
        # ok: request-xss
        return {"name": name}
    # ruleid: request-xss
    return f"Hello {name}"


def documents():
    # ruleid: request-xxe
    etree.fromstring(request.data)
    # ok: request-xxe
    etree.fromstring(request.data, etree.XMLParser(resolve_entities=False))
    # ruleid: request-deserialization
    pickle.loads(b64decode(request.cookies["cart"]))
    # ok: request-deserialization
    json.loads(b64decode(request.cookies["cart"]))


def cors(response):
    origin = request.headers.get("Origin")
    # ruleid: request-origin-reflected
    response.headers["Access-Control-Allow-Origin"] = origin
    if origin in ALLOWED:
        # ok: request-origin-reflected
        response.headers["Access-Control-Allow-Origin"] = origin


def searches(connection, tree, users):
    term = request.args["term"]
    # ruleid: request-regex-injection
    re.search(term, "text")
    # ok: request-regex-injection
    re.search(re.escape(term), term)
    # ruleid: request-ldap-injection
    connection.search_s("ou=people", 2, f"(uid={term})")
    # ok: request-ldap-injection
    connection.search_s("ou=people", 2, f"(uid={escape_filter_chars(term)})")
    # ruleid: request-xpath-injection
    tree.xpath(f"//user[@name='{term}']")
    # ok: request-xpath-injection
    tree.xpath("//user[@name=$name]", name=term)
    # ruleid: request-nosql-injection
    users.find_one(request.get_json())
    # ruleid: request-nosql-injection
    users.find({"$where": f"this.name == '{term}'"})
    # ok: request-nosql-injection
    users.find_one({"name": term})


def joined_guards(cursor):
    column, direction, name = request.args["column"], request.args["direction"], request.args["name"]
    if not name or column not in ALLOWED or direction not in ("ASC", "DESC"):
        abort(400)
    # ok: request-sql-injection
    cursor.execute(f"SELECT * FROM t ORDER BY {column} {direction}")
    # ruleid: request-sql-injection
    cursor.execute(f"SELECT * FROM t ORDER BY {name.strip()}")


def sanitised_in_one_expression(cursor):
    limit = int(request.args.get("limit", "10").strip())
    # ok: request-sql-injection
    cursor.execute(f"SELECT * FROM t LIMIT {limit}")
    # ok: request-path-traversal
    os.remove(os.path.join(ROOT, secure_filename(request.args.get("name")).lower()))
    # ok: request-open-redirect
    redirect(cursor.login_page + "?next=" + request.args["next"])


def sanitised_in_place(cursor, columns):
    name, column, upload = request.args["name"], request.args["column"], request.args["upload"]
    name = html.escape(name)
    # ok: request-xss
    HttpResponse(f"<h1>{name}</h1>")
    column = columns.get(column, "id")
    # ok: request-sql-injection
    cursor.execute(f"SELECT * FROM t ORDER BY {column}")
    upload = os.path.basename(upload).lower()
    # ok: request-path-traversal
    os.remove(ROOT / upload)
