"""Load semgrep rules: those that we ship, and the project's own."""

from __future__ import annotations

import importlib.resources
import json
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY
from fnmatch import fnmatchcase
from typing import Any

from reviewagent.errors import InputError
from reviewagent.finding import Severity
from reviewagent.frozen import frozen
from reviewagent.scanning.languages import is_written_in, language_named
from reviewagent.text import decode_saved

_SEVERITIES: dict[str, Severity] = {
    "CRITICAL": "high",
    "ERROR": "high",
    "HIGH": "high",
    "WARNING": "medium",
    "MEDIUM": "medium",
    "INFO": "low",
    "LOW": "low",
    "INVENTORY": "low",
    "EXPERIMENT": "low",
}


@frozen
class Rule:
    _: KW_ONLY
    id: str
    file: str
    severity: Severity
    cwe: int | None
    languages: list[str]
    included_paths: list[str]
    imports: list[str]
    bandit_rules: list[str]
    # The rule as the engine takes it, without an id.
    definition: dict[str, Any]
    # What a text must hold for the rule to match. Loading rules is a third of the engine's time.
    needs: Any = None

    @property
    def is_for_browsers(self) -> bool:
        """One of ours for the page's own JavaScript."""
        return self.file == "reviewagent_rulesets/rules/browser.yml"

    def languages_for(self, path: str, content: bytes) -> list[str]:
        if self.included_paths and not any(_may_include(glob, path) for glob in self.included_paths):
            return []
        return [language for language in self.languages if is_written_in(language, path, content)]


def _may_include(glob: str, path: str) -> bool:
    """Errs towards yes: the engine has the last word on a rule's `paths`."""
    last = glob.rstrip("/").rpartition("/")[2]
    return not last or "\\" in last or any(fnmatchcase(part, last) for part in path.split("/"))


def may_match(condition: Any, text: bytes, lowered: bytes) -> bool:
    """Whether the text has what the engine says a rule needs. What we do not understand may match."""
    match condition:
        case ["Some", inner]:
            return may_match(inner, text, lowered)
        case ["And", list(parts)]:
            return all(may_match(part, text, lowered) for part in parts)
        case ["Or", list(parts)] if parts:
            return any(may_match(part, text, lowered) for part in parts)
        case ["Pred", ["Idents", list(words)]]:
            return all(word.lower().encode() in lowered for word in words)
        case ["Pred", ["Regexp", str(pattern)]] if pattern.startswith((r"(?s)\A", r"(?is)\A")):
            # Only the whole-file guards: they are cheap, and Python reads them as PCRE does.
            try:
                return bool(re.match(pattern.encode(), text))
            except re.error:
                return True
    return True


def shipped_rule_files() -> dict[str, bytes]:
    folder = importlib.resources.files("reviewagent_rulesets") / "rules"
    entries = folder.iterdir() if folder.is_dir() else ()
    return {
        f"reviewagent_rulesets/rules/{entry.name}": entry.read_bytes()
        for entry in sorted(entries, key=lambda entry: entry.name)
        if entry.name.endswith(".yml")
    }


def bad_rules(file: str, problem: str) -> InputError:
    return InputError("bad-rules", f"{file}: {problem}. Correct that file of semgrep rules.")


def read_rules(files: Mapping[str, bytes]) -> list[Rule]:
    return [_read_rule(file, entry) for file, content in files.items() for entry in _entries(file, content)]


def _entries(file: str, content: bytes) -> list[Any]:
    import yaml

    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    try:
        # The round trip turns dates into text, and refuses a document that contains itself.
        document = json.loads(json.dumps(yaml.load(decode_saved(content), loader), default=str))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise bad_rules(file, f"it is not valid YAML ({' '.join(str(error).split())})") from None
    if not isinstance(document, dict) or not isinstance(document.get("rules"), list):
        raise bad_rules(file, "it has no `rules:` list")
    return list(document["rules"])


def _read_rule(file: str, entry: object) -> Rule:
    if not isinstance(entry, dict) or not isinstance(name := entry.get("id"), str):
        raise bad_rules(file, "a rule has no `id`")
    if str(entry.get("severity")) not in _SEVERITIES:
        raise bad_rules(file, f"rule {name} needs a `severity` of ERROR, WARNING or INFO")
    spellings = _words(entry.get("languages"))
    languages = [language_named(spelling) for spelling in spellings]
    if not languages or None in languages:
        raise bad_rules(file, f"rule {name} needs `languages` that semgrep reads, not {spellings}")
    metadata = _section(entry, "metadata")
    imports = _words(metadata.get("imports"))
    if not all(part.isidentifier() for module in imports for part in module.split(".")):
        raise bad_rules(file, f"rule {name} has `imports` that are not module names")
    cwe = re.search(r"\d+", str(metadata.get("cwe", "")))
    known = sorted(set(filter(None, languages)))
    return Rule(
        id=name,
        file=file,
        severity=_SEVERITIES[entry["severity"]],
        cwe=int(cwe[0]) if cwe else None,
        languages=known,
        included_paths=_words(_section(entry, "paths").get("include")),
        imports=imports,
        bandit_rules=_words(metadata.get("bandit")),
        definition={key: value for key, value in entry.items() if key not in ("id", "metadata")}
        | {"languages": known},
    )


def _section(entry: dict[str, Any], name: str) -> dict[str, Any]:
    section = entry.get(name)
    return section if isinstance(section, dict) else {}


def _words(value: object) -> list[str]:
    if value is None:
        return []
    return [str(word) for word in value] if isinstance(value, list) else [str(value)]
