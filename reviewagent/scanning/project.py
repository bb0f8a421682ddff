"""The project around the files that are scanned, for rules that look beyond one file."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import Protocol

from reviewagent.frozen import frozen
from reviewagent.git.objects import Tree
from reviewagent.git.repository import Repository
from reviewagent.scanning.source import Source


class Files(Protocol):
    @property
    def paths(self) -> Collection[str]: ...

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]: ...

    def holding(self, texts: Iterable[str], suffixes: Iterable[str]) -> list[str]:
        """The files with one of those endings that hold any of the texts."""


@frozen
class FilesInMemory:
    paths: Mapping[str, bytes]

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: self.paths[path] for path in paths if path in self.paths}

    def holding(self, texts: Iterable[str], suffixes: Iterable[str]) -> list[str]:
        wanted, endings = re.compile("|".join(map(re.escape, texts)).encode()), tuple(suffixes)
        return [path for path, data in self.paths.items() if path.endswith(endings) and wanted.search(data)]


@frozen
class FilesInGit:
    tree: Tree

    @property
    def paths(self) -> Collection[str]:
        return self.tree.entries

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        return self.tree.read_all(paths)

    def holding(self, texts: Iterable[str], suffixes: Iterable[str]) -> list[str]:
        return self.tree.files_matching(_grep_options(texts), _grep_paths(suffixes))


@frozen
class FilesOnDisk:
    """Those that git does not ignore."""

    repository: Repository

    @cached_property
    def paths(self) -> Collection[str]:
        return set(self.repository.git.fields("ls-files", "-z", "-co", "--exclude-standard"))

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        contents = {}
        for path in paths:
            with contextlib.suppress(OSError):
                contents[path] = (self.repository.root / path).read_bytes()
        return contents

    def holding(self, texts: Iterable[str], suffixes: Iterable[str]) -> list[str]:
        options = ["-z", "-l", "--untracked", *_grep_options(texts), "--", *_grep_paths(suffixes)]
        return os.fsdecode(self.repository.git.attempt("grep", *options).stdout).split("\0")[:-1]


def _grep_paths(suffixes: Iterable[str]) -> list[str]:
    return [f":(top,glob)**/*{end}" for end in suffixes]


def _grep_options(texts: Iterable[str]) -> list[str]:
    return ["-F", *(option for text in texts for option in ("-e", text))]


@frozen
class Version:
    """A project as it is, or before or after a change."""

    files: Files
    # Those to report on.
    sources: Sequence[Source]
    make_source: Callable[[str, bytes], Source]
    is_excluded: Callable[[str], bool]
    is_test_side: Callable[[str], bool]
    # Whether the sources are all that the project has.
    is_whole: bool = False
    _answers: dict[tuple[str, ...], list[str]] = field(default_factory=dict)

    def holding(self, texts: Sequence[str], suffixes: Sequence[str] = (".py",)) -> list[str]:
        """Of the project's own files, less its tests."""
        if (key := (*texts, *suffixes)) not in self._answers:
            found = self.files.holding(texts, suffixes)
            self._answers[key] = [
                path for path in found if not (self.is_excluded(path) or self.is_test_side(path))
            ]
        return self._answers[key]
