"""Takes over a pytest run once its tests are collected. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import glob
import importlib
import sys
import warnings
from functools import partial
from typing import Any, Generator

import pytest

from ..channel import in_tree, request
from .server import Test, hooks, serve
from .tracing import Tracer

_failures: list[object] = []


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Generator[None, Any, None]:
    has = early_config.pluginmanager.hasplugin
    early_config.known_args_namespace.no_cov = True
    args += [
        option
        for name, option in (("pytest_cov", "--no-cov"), ("xdist", "-n0"), ("timeout", "--timeout=0"))
        if has(name)
    ]
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    config.option.maxfail, config.option.tbstyle = 0, "no"
    # Some hold tests that the project runs in some other way, and their calls are as good as any.
    for path in request["behaviour"]["files"]:
        config.addinivalue_line("python_files", glob.escape(path.rpartition("/")[2]))
    for name, value in (
        ("randomly_seed", 1),
        ("random_order_seed", "1"),
        ("usepdb", False),
        ("benchmark_disable", True),
    ):
        if hasattr(config.option, name):
            setattr(config.option, name, value)


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: Any) -> None:
    """A wider search also takes the files that are outside the project's `testpaths`."""
    if request["behaviour"].get("is_wider"):
        session.config.args = [f"{request['places'][-1][0]}/{path}" for path in request["behaviour"]["files"]]


def pytest_collectstart(collector: Any) -> None:
    """A few of a property's examples show its calls. Set before each module, since a conftest may load a profile."""
    # Only where the tests would import it too: that is slow, and may fail.
    with contextlib.suppress(Exception):
        if b"hypothesis" in collector.path.read_bytes():
            importlib.import_module("hypothesis")
    if hypothesis := sys.modules.get("hypothesis"):
        settings, phases = hypothesis.settings, [hypothesis.Phase.explicit, hypothesis.Phase.generate]
        settings.register_profile(
            "reviewagent",
            settings.default,
            max_examples=5,
            phases=phases,
            deadline=None,
            derandomize=True,
            database=None,
        )
        settings.load_profile("reviewagent")


@pytest.hookimpl(tryfirst=True)
def pytest_ignore_collect(collection_path: Any) -> bool | None:
    path = in_tree(collection_path)
    if not path or collection_path.name == "__init__.py":
        return None
    return not any(f"{file}/".startswith(f"{path}/") for file in request["behaviour"]["files"]) or None


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, None]:
    """A script among the tests may exit when it is imported, which would end the whole run."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # as errors, a library's warnings would keep the file's tests from us
        outcome = yield
    if outcome.excinfo and outcome.excinfo[0] is SystemExit:
        outcome.force_result(pytest.CollectReport(collector.nodeid, "failed", "", []))


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_fixture_setup(fixturedef: Any) -> Generator[None, Any, None]:
    code = getattr(fixturedef.func, "__code__", None)
    is_own = code and (path := in_tree(code.co_filename)) and "site-packages/" not in path
    if is_own and "start" in hooks:
        hooks["start" if fixturedef.scope == "function" else "start_shared"]()
    yield
    if is_own:
        hooks.get("in_test", Tracer.stop)()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call() -> Generator[None, Any, None]:
    hooks["in_test"] = hooks["start"]
    hooks["start"]()
    yield
    Tracer.stop()
    del hooks["in_test"]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Any:
    """Only whether it failed is needed, and pytest's account of a failure is slow to make."""
    # pytest's own hook would take a TestCase's errors away. Left there, they would fail its next run too.
    if vars(item).pop("_excinfo", None) or call.excinfo:
        _failures.append(item)
        return pytest.TestReport(item.nodeid, item.location, {}, "failed", "", call.when)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> None:
    def run(item: Any, following: Any) -> bool:
        _failures.clear()
        # With the session as the next item, its fixtures stay.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following or session)
        # One that is allowed to fail pins nothing down.
        return not _failures or bool(item.get_closest_marker("xfail"))

    # A line is slow to look up, and a test's cases share one.
    cases = {item.nodeid.partition("[")[0]: item for item in session.items}
    places = {name: (str(item.path), item.reportinfo()[1] or 0) for name, item in cases.items()}
    items = sorted(session.items, key=lambda item: (places[item.nodeid.partition("[")[0]], item.nodeid))
    serve(
        [
            Test(i.nodeid, in_tree(i.path) or "", getattr(i, "function", None), partial(run, i), i)
            for i in items
        ]
    )
