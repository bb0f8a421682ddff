from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from reviewagent.events import Monitor
from reviewagent.finding import Finding
from reviewagent.scanning.fixes import RuleFixes, fix_files
from reviewagent.scanning.scanner import Scanner


def is_test_side(path: str) -> bool:
    return path.startswith("tests/")


def fix(scanner: Scanner, files: Mapping[str, bytes], only: Finding | None = None) -> RuleFixes:
    return fix_files(scanner, files, Monitor(), only=[only] if only else [], is_test_side=is_test_side)


def assert_fixed(scanner: Scanner, cases: Mapping[bytes, bytes]) -> None:
    """All the cases share one launch of semgrep."""
    files = {f"{number}.py": before for number, before in enumerate(cases)}
    result = fix(scanner, files)
    assert {before: result.files.get(path) for path, before in files.items()} == cases


def test_imports_are_placed_properly(scanner: Scanner) -> None:
    call, safe = b"eval(a)\n", b"ast.literal_eval(a)\n"
    heads = {
        b"": b"import ast\n\n",
        b"#!/usr/bin/python\n# coding: utf-8\n": b"#!/usr/bin/python\n# coding: utf-8\nimport ast\n\n",
        b'"""Doc."""\n\n': b'"""Doc."""\n\nimport ast\n\n',
        b"from __future__ import annotations\n\n": b"from __future__ import annotations\n\nimport ast\n\n",
        b"import abc\nimport os\n\nimport flask\n": b"import abc\nimport ast\nimport os\n\nimport flask\n",
        b"from os import sep\n": b"import ast\nfrom os import sep\n",
        b"import flask\n": b"import ast\n\nimport flask\n",
        b"import ast\n": b"import ast\n",
        b"import abc; ": b"import abc; import ast; ",
        b"if b:\n    import ast\n": b"import ast\n\nif b:\n    import ast\n",
        b"def f():\n    import ast\n    ": b"def f():\n    import ast\n    ",
        b"@wrap\ndef f():\n    ": b"import ast\n\n\n@wrap\ndef f():\n    ",
    }
    assert_fixed(scanner, {before + call: after + safe for before, after in heads.items()})


def test_an_import_that_the_fix_leaves_unused_goes(scanner: Scanner) -> None:
    call, safe = b"random.choice(a)\n", b"secrets.choice(a)\n"
    assert_fixed(
        scanner,
        {
            b"import os\nimport random\n\n" + call: b"import os\nimport secrets\n\n" + safe,
            b"import os, random\n" + call: b"import os\nimport secrets\n" + safe,
            b"from random import choice, seed\nchoice(a)\n": b"import secrets\nfrom random import seed\n"
            + safe,
            b"import random\nrandom.seed()\n" + call: b"import random\nimport secrets\nrandom.seed()\n"
            + safe,
            b"import random  # noqa\n" + call: b"import random  # noqa\nimport secrets\n" + safe,
            b"import random\n__all__ = ['random']\n" + call: b"import random\nimport secrets\n"
            b"__all__ = ['random']\n" + safe,
            b"def f():\n    import random\n\n    " + call: b"import secrets\n\n\ndef f():\n    " + safe,
        },
    )


def test_every_other_byte_is_kept(scanner: Scanner) -> None:
    assert_fixed(
        scanner,
        {
            b"\xef\xbb\xbfb = 1\r\neval(a)": b"\xef\xbb\xbfimport ast\r\n\r\nb = 1\r\nast.literal_eval(a)",
            b"# coding: latin-1\nb = '\xe9'; eval('\xe8')\n": b"# coding: latin-1\nimport ast\n\n"
            b"b = '\xe9'; ast.literal_eval('\xe8')\n",
            b"b = 1\rconnect(1,\r\n  verify=False)\n": b"b = 1\rconnect(1,\r\n  verify=True)\n",
            b"if b:\n\tconnect('''x\ny''', verify=False)\n": b"if b:\n\tconnect('''x\ny''', verify=True)\n",
            b"import ast\n[eval('''x\ny''')]\n": b"import ast\n[ast.literal_eval('''x\ny''')]\n",
            "import ast\n'😀', eval(é), eval(b)\n".encode(): (
                "import ast\n'😀', ast.literal_eval(é), ast.literal_eval(b)\n".encode()
            ),
        },
    )


def test_what_cannot_be_fixed_safely_is_left(scanner: Scanner) -> None:
    files = {
        "parameter.py": b"def f(ast):\n    eval(a)\n",
        "other.py": b"from mine import ast\neval(a)\n",
        "late.py": b"def f():\n    eval(a)\n    import ast\n",
        "broken.py": b"eval(a)\ndef f(:\n    pass\n",
        "spaced.py": b"connect(verify = False)\n",
        "nosemgrep.py": b"eval(a)  # nosemgrep\n",
        "nosec.py": b"eval(a)  # nosec\n",
    }
    assert fix(scanner, files | {"tests/a.py": b"eval(a)\n"}) == RuleFixes({}, [])
    assert not any(finding.fixable for finding in scanner.scan(files, Monitor(), is_test_side=is_test_side))


def test_of_overlapping_fixes_one_is_applied(scanner: Scanner) -> None:
    result = fix(scanner, {"a.py": b"import ast\neval(eval(a))\n"})
    assert result.files == {"a.py": b"import ast\nast.literal_eval(eval(a))\n"}
    assert [finding.column for finding in result.fixed] == [1]


def test_one_finding_can_be_fixed_alone(scanner: Scanner) -> None:
    files = dict.fromkeys(["a.py", "b.py"], b"import ast\neval(a)\neval(a)\n")
    second = scanner.scan(files, Monitor(), is_test_side=is_test_side)[1]
    assert fix(scanner, files, second).files == {"a.py": b"import ast\neval(a)\nast.literal_eval(a)\n"}


def test_the_users_fixes_apply_unless_they_break_the_file(small_ruleset: None, tmp_path: Path) -> None:
    rules = b"""rules:
      - {id: bad, languages: [python], severity: ERROR, message: No., pattern: old(), fix: "new(("}
      - {id: js, languages: [js], severity: ERROR, message: No., pattern: old(), fix: safe()}
    """
    files = {"a.py": b"old()\nconnect(verify=False)\n", "a.js": b"old();\r\n"}
    result = fix(Scanner({"mine.yml": rules}, cache_dir=tmp_path), files)
    assert result.files == {"a.py": b"old()\nconnect(verify=True)\n", "a.js": b"safe();\r\n"}
    assert [finding.rule for finding in result.fixed] == ["js", "unchecked-peer"]
