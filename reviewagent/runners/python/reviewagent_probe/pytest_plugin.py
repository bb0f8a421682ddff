"""Reports a pytest run, in the main process and in xdist's workers. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import importlib
import os
from typing import Any, Callable, Generator

import pytest

from . import channel, import_path
from .channel import in_tree, request
from .observer import Observer

_TEXT_LIMIT = 6000
# For xdist's workers, which start coverage before they get our request.
_COVERAGE_VARIABLE = "PYTEST_MEASURES_COVERAGE"
_observers: list[Observer] = [Observer()] if channel.is_open() else []
import_path.install()


def finish() -> None:
    channel.send("facts", **_observers[0].facts())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Generator[None, Any, None]:
    options = early_config.known_args_namespace
    if early_config.pluginmanager.hasplugin("pytest_cov"):
        if request.get("coverage") and _has_floor(options):
            request["measures_coverage"] = True
            os.environ[_COVERAGE_VARIABLE] = "1"
        if _COVERAGE_VARIABLE not in os.environ:
            # It doubles the time, and would take the trace function that we need.
            options.no_cov = True
            args.append("--no-cov")
    yield


def _has_floor(options: Any) -> bool:
    if not options.cov_source or options.no_cov:
        return False
    if options.cov_fail_under is not None:
        return bool(options.cov_fail_under)
    coverage = importlib.import_module("coverage")
    return bool(coverage.Coverage(config_file=options.cov_config).config.fail_under)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if hasattr(config, "workerinput"):
        channel.accept(config.workerinput["reviewagent"])
        _observers.append(Observer())
    # Every run must reach every test, in the same order.
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True
    config.option.tbstyle = "short" if request.get("tracebacks", True) else "no"
    for name, value in (
        ("randomly_seed", 1),
        ("random_order_seed", "1"),
        ("stepwise", False),
        ("usepdb", False),
    ):
        if getattr(config.option, name, None):
            setattr(config.option, name, value)
    config.pluginmanager.register(Recorder(config, _observers[0]), "reviewagent-recorder")


def _must_fail() -> None:
    raise AssertionError("planted by reviewagent: this test must be reported as failed")


class Recorder:
    def __init__(self, config: Any, observer: Observer) -> None:
        self._config = config
        self._observer = observer
        self._root = os.path.abspath(config.rootpath)
        self._files: dict[str, str] = {}
        self._raised: BaseException | None = None
        self._results: dict[str, dict[str, Any]] = {}
        self._announced = False
        self._calls = self._failures = 0
        self._modules: set[str] = set()
        only = request["only"]
        self._wanted_files = None if only is None else {test.partition("::")[0] for test in only}

    def _name(self, nodeid: str) -> str:
        """A test's id, with its file's path taken from the repository's root."""
        file, separator, rest = nodeid.partition("::")
        if file not in self._files:
            self._files[file] = in_tree(os.path.normpath(os.path.join(self._root, file))) or file
        return self._files[file] + separator + rest

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["reviewagent"] = dict(request)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if facts := getattr(node, "workeroutput", {}).get("reviewagent"):
            channel.send("facts", **facts)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._announce(ids)

    def _announce(self, nodeids: list[str]) -> None:
        if not self._announced:
            self._announced = True
            channel.send("collected", tests=[self._name(nodeid) for nodeid in nodeids])

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        path = in_tree(collection_path)
        if self._wanted_files is None or not path or collection_path.name == "__init__.py":
            return None
        return (
            not any(
                f"{file}/".startswith(f"{path}/") or path.startswith(f"{file}/")
                for file in self._wanted_files
            )
            or None
        )

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        if call.when == "collect":
            report.reviewagent_lacks = self._observer.failure(call.excinfo.value)["lacks"]

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed:
            channel.send("alive")
            return
        self._failures += report.failed
        text = report.longreprtext
        errors = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
        message = "\n".join(errors[-6:]) or text.strip().rpartition("\n")[2]
        fields = {"outcome": report.outcome, "message": message[:1000], "output": text[-_TEXT_LIMIT:]}
        fields["lacks"] = getattr(report, "reviewagent_lacks", "")
        if isinstance(report.longrepr, tuple):  # skipped whole
            file, line, reason = report.longrepr
            fields.update(message=reason[:500], frames=[(in_tree(os.path.abspath(file)) or file, line)])
        channel.send("result", test=self._name(report.nodeid) or ".", collector=True, **fields)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: Any) -> Generator[None, Any, None]:
        items = [item for item in session.items if channel.is_selected(self._name(item.nodeid))]
        items.sort(key=lambda item: request["ranks"].get(self._name(item.nodeid), 0))
        if request["stop_after"]:
            last = [n for n, item in enumerate(items) if self._name(item.nodeid) in request["stop_after"]]
            items = items[: last[-1] + 1] if last else items
        for item in items:
            file = self._name(item.nodeid).partition("::")[0]
            # Doctest and lint plugins make items of source files, which are no test modules for that.
            if isinstance(item, pytest.Function) or not file.endswith(".py"):
                self._modules.add(file)
        functions = [item for item in items if isinstance(item, pytest.Function)]
        if request["canary"] and functions and (module := functions[-1].getparent(pytest.Module)):
            # Not last: the last test answers for errors in the teardown of the session's fixtures.
            position = next(n for n, item in enumerate(items) if item.getparent(pytest.Module) is module)
            canary: Any = pytest.Function.from_parent(module, name=request["canary"], callobj=_must_fail)
            canary.repr_failure = lambda info, **_: str(info.value)  # nobody reads its traceback
            items.insert(position, canary)
        session.items[:] = items
        self._announce([item.nodeid for item in items])
        self._watch_calls()
        yield

    def _watch_calls(self) -> None:
        """Get between the test and every hook wrapper, to see an exception before one can hide it."""
        hooks = self._config.hook
        for hook in (*hooks.pytest_pyfunc_call.get_hookimpls(), *hooks.pytest_runtest_call.get_hookimpls()):
            if getattr(hook.plugin, "__name__", "") in ("_pytest.python", "_pytest.runner"):
                hook.function = self._watched(hook.function)

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(item: Any) -> Any:
            __tracebackhide__ = True
            self._calls += 1
            self._raised = None if function.__name__ == "pytest_pyfunc_call" else self._raised
            try:
                result = function(item)
            except BaseException as error:
                self._raised = error
                raise
            if getattr(item, "_excinfo", None):  # how pytest holds a unittest failure
                self._raised = item._excinfo[0].value
            return result

        return call

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        channel.send("start", test=self._name(nodeid))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> Generator[None, Any, None]:
        self._raised = None
        self._observer.enter(self._name(item.nodeid))
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        seen = call.excinfo.value if call.excinfo else None
        calls = self._calls
        if seen:  # pytest parses every file in the traceback, which takes far longer when traced
            self._observer.pause()
        report = (yield).get_result()
        if seen:
            self._observer.enter(self._observer.test)
        error = seen or (call.excinfo.value if call.excinfo else None)
        if call.when == "call":
            # A plugin may have run the test again just now, and then the last try counts.
            error, self._raised = (error if calls == self._calls else None) or self._raised, None
        if error is not None and report.skipped:
            report.reviewagent_skip = self._observer.failure(error)
        elif error is not None:
            # An attribute, so that it travels from an xdist worker with the report.
            report.reviewagent = {
                **self._observer.failure(error),
                "message": _describe(error),
                **_failed_example(error),
            }

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._name(report.nodeid)
        if report.when == "setup" or report.outcome in ("rerun", "retried"):
            self._results.pop(test, None)
        file, line, _ = report.location
        fresh = {
            "outcome": "",
            "seconds": 0.0,
            "path": self._name(file),
            "line": None if line is None else line + 1,
        }
        result = self._results.setdefault(test, fresh)
        result["seconds"] += report.duration
        raised = getattr(report, "reviewagent", None)
        is_subtest = hasattr(report, "context")
        if is_subtest and not report.skipped:
            values = (f"{name}={value}" for name, value in report.context.kwargs.items())
            label = f"({', '.join(filter(None, [report.context.msg, *values]))})"
            channel.note_subtest(result, label, passed=report.passed)
        if report.outcome in ("rerun", "retried") or result["outcome"] == "failed":
            pass
        elif report.failed or (report.passed and raised and not hasattr(report, "wasxfail")):
            text = report.longreprtext
            result.update({"message": text[-500:], **(raised or {})}, outcome="failed", masked=report.passed)
            result["output"] = "\n".join(filter(None, [text, report.capstdout, report.capstderr]))[
                :_TEXT_LIMIT
            ]
        elif hasattr(report, "wasxfail") and not is_subtest:
            result.update(outcome="skipped", message="expected to fail")
        elif report.skipped and not is_subtest:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            result.update(getattr(report, "reviewagent_skip", {}), outcome="skipped")
            result.update(message=str(reason)[:500], error="")
        elif report.passed and report.when == "call" and not is_subtest:
            result["outcome"] = "passed"
        # A worker that crashed has no teardown.
        if report.when not in ("setup", "call") and self._results.pop(test)["outcome"]:
            channel.send_result(test, result)
        if channel.is_open() and request["canary"] and request["canary"] in test and report.failed:
            report.outcome, report.longrepr = "passed", None  # the project's own hooks must not count it
        self._failures += report.failed and not hasattr(report, "wasxfail")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        yield
        # We have each test's result, so the exit status can be left to say what else went wrong.
        session.testsfailed = max(session.testsfailed - self._failures, 0)
        if request.get("measures_coverage"):
            controller = self._config.pluginmanager.getplugin("_cov").cov_controller
            for cov in filter(None, [controller.cov, controller.combining_cov]):
                cov.config.report_omit = [*(cov.config.report_omit or ()), "*/reviewagent_probe/*"]

    def pytest_internalerror(self, excrepr: object) -> None:
        channel.send("broken", message=str(excrepr).strip().rpartition("\n")[2][:500])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        manager = self._config.pluginmanager
        shipped = {id(plugin) for plugin, _ in manager.list_plugin_distinfo()}
        files = (
            getattr(plugin, "__file__", "") for plugin in manager.get_plugins() if id(plugin) not in shipped
        )
        plugins = [path for path in map(in_tree, files) if path and "site-packages/" not in path]
        found: dict[str, Any] = {"modules": sorted(self._modules), "plugins": sorted(plugins)}
        plugin = manager.getplugin("_cov")
        if request.get("measures_coverage") and plugin.cov_total is not None:
            total, options = plugin.cov_total, plugin.options
            shown = round(total, options.cov_precision)
            # Only all of it counts as 100%.
            found["coverage"] = [min(shown, 99.99) if total < 100 else shown, options.cov_fail_under]
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["reviewagent"] = {**self._observer.facts(), **found}
        channel.send("facts", **found)


def _failed_example(error: BaseException) -> dict[str, Any]:
    """A doctest's exception names only the whole docstring or page, so say which example went wrong."""
    if type(error).__name__ not in ("DocTestFailure", "UnexpectedException", "MultipleDoctestFailures"):
        return {}
    try:
        first: Any = getattr(error, "failures", [error])[0]
        test, example = first.test, first.example
        got = first.got.strip() if hasattr(first, "got") else _describe(first.exc_info[1])
        path = in_tree(test.filename)
        is_placed = path and test.lineno is not None
        return {
            "frames": [(path, test.lineno + example.lineno + 1)] if is_placed else [],
            "error": "DocTestFailure",
            "message": f"expected: {example.want.strip() or 'nothing'}\ngot: {got or 'nothing'}"[:1000],
        }
    except (AttributeError, IndexError):
        return {}


def _describe(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    is_assert = type(error) is AssertionError and text.startswith("assert ")
    return (text if is_assert else f"{type(error).__name__}: {text}".rstrip(": "))[:1000]
