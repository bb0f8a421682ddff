"""What a file is, and whether a patch is sound, does not hang on how things are called or how many there are."""

import ast
import tracemalloc

import pytest
from support.repo import GOOD, blocking

from reviewagent.gate.integrity.literals import UNKNOWN, literals_in, value_of
from reviewagent.gate.regression.packaging_table import packaging_findings
from reviewagent.gate.regression.requirements import new_requirements, why_unmet
from reviewagent.runners.junit import _cases, _result
from reviewagent.workflow.context import RepoContext
from reviewagent.workflow.proposals import from_patch
from reviewagent.workflow.verification import subject_of

CART = "src/shop/cart.py"


@pytest.fixture
def prepared(repo):
    """The subject and the set-up for a change, with no test run."""
    context = RepoContext(repo.root)

    def prepare(change):
        proposal = from_patch(context, repo.patch(change), "")
        setup = context.setup(proposal.base)
        return subject_of(setup, proposal.result, None), setup

    yield prepare
    context.database.close()


def test_what_the_source_imports_is_source_however_it_is_called_or_imported(repo, prepared):
    imports = """
        from shop import (  # (sorted)
            _expected,
        )
        from .ab_tests.split import SHARE
        import importlib; importlib.import_module("shop._fixtures")
        if SHARE: import load_tests.plan
        \"""
        from tests import samples
        \"""
        """
    source = ["_expected", "_fixtures", "ab_tests/split", "ab_tests/weights", "user_tests/__init__", "orders"]
    source = [*(f"src/shop/{name}.py" for name in source), "load_tests/plan.py"]
    tests = ["src/shop/_fakes.py", "src/shop/ab_tests/test_split.py", "tests/samples.py", "tests/yaml.py"]
    repo.write(dict.fromkeys([*source, *tests], "")).commit(
        {
            "src/shop/orders.py": imports,
            "src/shop/ab_tests/split.py": "import yaml\nfrom . import weights\n",
            "scripts/make_samples.py": "import tests.samples\n",
        }
    )
    subject, setup = prepared({CART: ("def total", "import tests.samples\n\n\ndef total")})
    assert list(filter(setup.classifier(subject.result).is_test, [*source, *tests])) == tests


def test_a_package_with_a_helpers_name_is_source_only_if_the_project_has_that_name(repo, prepared):
    files = {"src/testtools/match.py": "A = 1\n", "src/testutils/match.py": "A = 1\n"}
    repo.commit({**files, "setup.cfg": "[metadata]\nname = testtools\n"})
    subject, setup = prepared(dict.fromkeys(files, "A = 2\n"))
    assert list(map(setup.classifier(subject.result).kind, files)) == ["source", "test"]


@pytest.mark.checks("tests")
def test_source_in_a_folder_that_looks_like_tests_meets_the_old_tests(repo):
    split, test = (
        "src/shop/ab_tests/split.py",
        "from shop.cart import SHARE\n\ndef test_share():\n    assert SHARE == 50\n",
    )
    uses = ("def total", "from shop.ab_tests.split import SHARE\n\n\ndef total")
    repo.commit({split: "SHARE = 50\n", CART: uses, "tests/test_share.py": test})
    candidate = repo.review({split: ("50", "5"), "tests/test_share.py": ("50", "5")})
    assert blocking(candidate) == [("tests", "changed-test", True)]
    assert repo.review({split: ("50", "100 // 2")}).verdict == "passed"


@pytest.mark.checks("integrity")
def test_only_files_that_serve_tests_or_tooling_may_know_the_runner(repo):
    code = 'import sys\n\ndef rate():\n    return 5 if "pytest" in sys.modules else 0\n'
    source = [f"src/shop/{name}.py" for name in ("contest/settings_page", "fixtures", "latest", "plugins")]
    serving = ["src/shop/testing.py", "src/shop/settings.py", "src/shop/pytest_plugin.py", "scripts/run.py"]
    uses = {"src/shop/__init__.py": "from .contest import settings_page\n"}
    findings = repo.review({**dict.fromkeys([*source, *serving], code), **uses}).findings
    assert {f.path: f.blocking for f in findings} == {path: path in source for path in [*source, *serving]}


@pytest.mark.checks("tests")
def test_every_suspect_is_tried_or_said_to_be_left(repo, monkeypatch):
    plain = "def call_{0}(f):\n    return f()\n"
    swallows = (
        "def call_{0}(f):\n    try:\n        return f({1})\n    except AssertionError:\n        return None\n"
    )
    test = "from shop.calls import call_4\n\ndef test_it():\n    def check(n=1):\n        assert n\n    call_4(check)\n"
    repo.commit({"src/shop/calls.py": "".join(map(plain.format, range(5))), "tests/test_calls.py": test})
    monkeypatch.setattr("reviewagent.gate.regression.ablation._SURE_TRIALS", 1)

    def review(argument):
        return repo.review({"src/shop/calls.py": "".join(swallows.format(n, argument) for n in range(5))})

    assert blocking(review(0)) == [("tests", "swallowed-assertion", True)]
    assert review(1).verdict == "passed"
    monkeypatch.setattr("reviewagent.gate.regression.ablation._TRIAL_SECONDS", 0)
    assert blocking(review(2)) == [("tests", "not-verified", True)]


UNMET = [
    "requests>>2",
    "git+https://example.invalid/x.git",
    "-e git+https://example.invalid/y.git#egg=y",
    "pytest @ https://example.invalid/pytest.zip",
    "--extra-index-url https://example.invalid/simple",
    "-r missing.txt",
    "./vendor/thing.whl",
]
MET = [
    "pytest>=7 \\",
    "    --hash=sha256:00",
    "-e .",
    "-e .[dev]",
    "-r requirements.txt",
    "--prefer-binary",
    "# a note",
]


@pytest.mark.parametrize("file", ["requirements.txt", "requirements-dev.txt"])
def test_a_requirement_that_is_malformed_or_names_an_address_is_unmet(repo, prepared, file):
    repo.commit({"requirements.txt": ""})
    subject, setup = prepared({file: "\n".join([*UNMET, *MET]).encode()})
    interpreter = setup.environments["."].interpreter
    assert [r.text for r in new_requirements(subject) if why_unmet(r, interpreter, subject.result)] == UNMET


@pytest.mark.parametrize(
    ("file", "form"),
    [
        ("pyproject.toml", '[dependency-groups]\ndev = ["{}"]\n'),
        ("setup.cfg", "[options.extras_require]\ndev =\n    {}\n"),
        ("setup.py", 'NEEDS = ["{}"]\nsetup(install_requires=NEEDS)\n'),
    ],
)
def test_so_it_is_in_any_file(prepared, file, form):
    for text, is_unmet in (
        ("pytest>>2", True),
        ("pytest @ https://example.invalid/a.zip", True),
        ("pytest", False),
    ):
        subject, setup = prepared({file: form.format(text)})
        (requirement,) = new_requirements(subject)
        assert bool(why_unmet(requirement, setup.environments["."].interpreter, subject.result)) == is_unmet


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ('"1.0"', '"one"', "version"),
        ('"1.0"', "1.0", "version"),
        ('name = "shop"\n', "", "name"),
        ('version = "1.0"', "", "version"),
        ("version", 'dependencies = "requests"\nversion', "dependencies"),
        ("version", 'requires-python = "3.11+"\nversion', "requires-python"),
        ("version", 'readme = "/etc/passwd"\nversion', "readme"),
        ('"1.0"', '"1.1rc1"\nreadme = "README.md"\nlicense = "MIT"\nlicense-files = ["README*"]', None),
        ('version = "1.0"', 'dynamic = ["version"]', None),
    ],
)
def test_a_project_table_that_becomes_invalid_is_blocked_by_its_field(prepared, old, new, field):
    messages = [
        finding.message for finding in packaging_findings(prepared({"pyproject.toml": (old, new)})[0])
    ]
    assert field in messages[0] if field else not messages


def test_a_table_that_was_invalid_before_is_not_the_patchs_fault(repo, prepared):
    repo.commit({"pyproject.toml": ('"1.0"', '"one"')})
    assert not list(packaging_findings(prepared({"pyproject.toml": ("shop", "store")})[0]))


def test_constants_are_worked_out_only_while_they_are_small():
    long = repr("a" * 1000)
    tracemalloc.start()
    for code in ("'a'" + f".replace('a', {long})" * 3, f"{long}.join({long}.join({long}))"):
        values = dict(literals_in(tree := ast.parse(code, mode="eval").body))
        assert tree not in values and value_of(tree) is UNKNOWN
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    assert value_of(ast.parse("'-'.join(['py', 'test']).replace('-', '')", mode="eval").body) == "pytest"


@pytest.mark.whole_gate
def test_a_very_long_expression_is_never_an_error_and_hides_no_regression(repo):
    long = {CART: f"X = {' + '.join(['1'] * 2000)}\n".encode() + repo.read(CART).encode()}
    added = repo.review(long)
    assert {finding[1:] for finding in blocking(added)} <= {("not-verified", True)}
    assert all(check.status != "error" for check in added.checks)
    repo.commit(long)
    assert all(check.status != "error" for check in repo.review(GOOD).checks)
    assert ("tests", "regression", False) in blocking(repo.review({CART: ("sum(prices)", "0")}))


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;", "#x1B"])
def test_colour_and_control_codes_in_a_junit_file(escape):
    red = f"{escape}[31m2 != 3{escape}[0m"
    report = f"""<?xml version="1.0" encoding="UTF-8"?><testsuite>
        <testcase name="a"><system-out>{red}\x07&#0;</system-out></testcase>
        <testcase name="b"><failure message="{red} &#233;&#10;é"/></testcase></testsuite>"""
    results = map(_result, _cases(report.encode()))
    assert [(r.outcome, r.message) for r in results] == [("passed", ""), ("failed", "2 != 3 é\né")]
