"""The semgrep rules that ship with reviewagent, in ``rules/*.yml``.

The files share patterns through YAML anchors. ``semgrep scan`` resolves those, but ``semgrep-core`` and
``semgrep scan --experimental`` do not: load the YAML and hand them JSON.
"""
