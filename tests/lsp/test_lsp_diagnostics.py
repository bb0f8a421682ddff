"""Findings in text as it is typed."""

import pytest
from lsp_editor import editor_on, span

pytestmark = pytest.mark.asyncio

YAML = "yaml-unsafe-load"
RULE = "rules:\n- {id: %s, languages: [python], severity: ERROR, pattern: '%s(...)', message: 'See [x](command:quit) <b>'}\n"


@pytest.mark.parametrize(("encoding", "start"), [("utf-8", 14), ("utf-16", 11), ("utf-32", 10)])
async def test_ranges_are_right_in_each_encoding(tmp_path, encoding, start):
    text = 'import yaml\r\n\f\r\n# \u2028 is no line end\r\nx = "🛒é", yaml.load(data)\r\n'
    async with editor_on(tmp_path, encoding=encoding) as editor:
        uri = editor.open(tmp_path / "café #1.py", text)
        (found,) = await editor.diagnostics(uri, YAML)
        bandits = editor.published[0].diagnostics[0]
        assert (bandits.source, bandits.code) == ("bandit", "B506")
        assert found.range == bandits.range == span(3, start, 3, start + 15)
        assert found.code_description.href == "https://cwe.mitre.org/data/definitions/502.html"
        assert "[CWE-502](https://cwe.mitre.org/data/definitions/502.html)" in await editor.hover(
            uri, 3, start
        )
        assert await editor.hover(uri, 3, start - 1) is None


async def test_diagnostics_follow_typing_and_settings_outside_any_repository(tmp_path):
    text = '# coding: latin-1\nimport yaml\nx = "é", yaml.load(data)\n'
    async with editor_on(tmp_path) as editor:
        uri = editor.open(tmp_path / "new.py", "")
        await editor.diagnostics(uri)
        editor.type(uri, text)
        assert (await editor.diagnostics(uri, YAML))[0].range == span(2, 9, 2, 24)
        editor.type(uri, "def half(\n" + text)
        assert (await editor.diagnostics(uri, YAML))[0].range == span(3, 9, 3, 24)
        editor.texts[uri] = editor.texts[uri].replace("é", "e")
        editor.type(uri, editor.texts[uri])
        editor.save(uri)
        await editor.diagnostics(uri, "not-verified")

        editor.type(uri, text)
        await editor.diagnostics(uri, YAML)
        await editor.pick(uri, "Fix ", span(2, 10))
        await editor.message("is not in a git work tree")
        editor.configure(diagnostics=False, debounceMs="soon")
        await editor.message("reviewagent.debounceMs must be 0 to 60000")
        await editor.diagnostics(uri)
        editor.configure(diagnostics=True)
        await editor.diagnostics(uri, YAML)


async def test_the_projects_policy_and_rules_are_followed_as_they_change(bare_repo):
    policy = '[scans]\nrules = ["rules/"]\n'
    bare_repo.write({"reviewagent.toml": policy, "rules/a.yml": RULE % ("no-spam", "spam")})
    async with editor_on(bare_repo.root) as editor:
        uri = editor.open(bare_repo.root / "app.py", "spam()\neggs()\nassert spam\n")
        found = await editor.diagnostics(uri, "no-spam", "B101")
        assert [each.severity for each in found] == [1, 3]
        assert r"See \[x\]\(command\:quit\) \<b\>" in await editor.hover(uri, 0, 1)

        bare_repo.write({"rules/a.yml": RULE % ("no-eggs", "eggs")})
        await editor.diagnostics(uri, "no-eggs", "B101")
        bare_repo.write({"rules/b.yml": RULE % ("no-spam", "spam")})
        await editor.diagnostics(uri, "no-spam", "no-eggs", "B101")
        bare_repo.write({"reviewagent.toml": "[scans"})
        assert "reviewagent.toml" in await editor.message("not fully scanned")
        bare_repo.write({"reviewagent.toml": '[scans]\nseverity = "low"\n'})
        assert (await editor.diagnostics(uri, "B101"))[0].severity == 2
