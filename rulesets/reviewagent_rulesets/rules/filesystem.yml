# Files that other users of the machine can change.
rules:
  - id: world-writable-file
    languages: [python]
    severity: WARNING
    message: >-
      Every user of the machine may write to this file.
      Grant write access to the owner only, as with 0o600 or 0o755.
    metadata: {cwe: CWE-732, bandit: [B103]}
    patterns:
      - pattern-either:
          - pattern: $PATH.chmod($MODE)
          - pattern: $PATH.chmod(..., mode=$MODE, ...)
          - pattern: os.chmod($PATH, $MODE, ...)
          - pattern: os.fchmod($FILE, $MODE)
      - metavariable-regex:
          metavariable: $MODE
          regex: ^(?:0o0?[0-7]{2}[2367]$|(?!.*[&~]).*\bS_I(?:WOTH|RWXO)\b)

  - id: umask-cleared
    languages: [python]
    severity: WARNING
    message: >-
      With no umask, every user of the machine may write to the files that the process creates.
      Use 0o022, or 0o077 for private files.
    metadata: {cwe: CWE-732}
    fix: os.umask(0o022)
    patterns:
      - pattern: os.umask(0)
      # Setting it is the only way to read it, so a call whose result is kept is fine.
      - pattern-regex: (?m)^[ \t]*os\.umask\(.*$

  - id: predictable-temporary-file
    languages: [python]
    severity: INFO
    message: >-
      A file with a fixed name in the shared temporary folder can be replaced by another user's link.
      Use tempfile.NamedTemporaryFile() or tempfile.mkdtemp().
    metadata: {cwe: CWE-377}
    pattern-either:
      - pattern: os.path.join(tempfile.gettempdir(), "...")
      - pattern: $PATH(tempfile.gettempdir()) / "..."
