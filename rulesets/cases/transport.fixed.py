import ssl

import aiohttp
import httpx
import requests


def clients(url, bundle):
    # ruleid: tls-verify-off
    requests.get(url, verify=True, timeout=5)
    # ruleid: tls-verify-off
    httpx.Client(verify=True)
    session = requests.Session()
    # ruleid: tls-verify-off
    session.verify = True
    # ruleid: tls-verify-off
    session.post(url, verify=True)
    # ruleid: tls-verify-off
    aiohttp.TCPConnector(ssl=True)
    # ok: tls-verify-off
    requests.get(url, verify=bundle, timeout=5)


def contexts():
    # ruleid: tls-unverified-context
    ssl.create_default_context()
    # ok: tls-unverified-context
    ssl.create_default_context()
