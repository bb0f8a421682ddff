import ssl

import aiohttp
import httpx
import requests


def clients(url, bundle):
    # ruleid: tls-verify-off
    requests.get(url, verify=False, timeout=5)
    # ruleid: tls-verify-off
    httpx.Client(verify=False)
    session = requests.Session()
    # ruleid: tls-verify-off
    session.verify = False
    # ruleid: tls-verify-off
    session.post(url, verify=False)
    # ruleid: tls-verify-off
    aiohttp.TCPConnector(ssl=False)
    # ok: tls-verify-off
    requests.get(url, verify=bundle, timeout=5)


def contexts():
    # ruleid: tls-unverified-context
    ssl._create_unverified_context()
    # ok: tls-unverified-context
    ssl.create_default_context()
