"""Results that can be worked out again, filed under a digest of all that they depend on."""

from __future__ import annotations

import hashlib
import json
import time
from typing import Any

from reviewagent.store.database import Database


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class Cache:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: str) -> Any:
        rows = self._database.query("SELECT value FROM cache WHERE key = ?", (key,))
        return json.loads(rows[0][0]) if rows else None

    def put(self, key: str, value: object) -> None:
        self._database.query(
            "INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", (key, json.dumps(value), time.time())
        )
