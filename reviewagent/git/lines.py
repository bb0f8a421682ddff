"""Lines as git counts them: only LF ends one."""

from __future__ import annotations

import io


def split_lines(content: bytes) -> list[bytes]:
    return io.BytesIO(content).readlines()


def ending(line: bytes) -> bytes:
    return b"\r\n" if line.endswith(b"\r\n") else b"\n" if line.endswith(b"\n") else b""


def without_ending(line: bytes) -> bytes:
    return line.removesuffix(ending(line))


def is_mostly_crlf(content: bytes) -> bool:
    return content.count(b"\r\n") * 2 > content.count(b"\n")


def with_lf(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")
