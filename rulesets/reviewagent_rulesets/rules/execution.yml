# Running text as code or as a shell command.
rules:
  - id: eval-as-parser
    languages: [python]
    severity: WARNING
    message: >-
      eval() is used to parse a value, and runs whatever code the text holds.
      Use ast.literal_eval().
    metadata: {cwe: CWE-95, imports: [ast], bandit: [B307]}
    fix: ast.literal_eval($TEXT)
    patterns:
      - pattern: eval($TEXT)
      # Only text that is named or read like data: literal_eval would break a real expression.
      - metavariable-regex:
          metavariable: $TEXT
          regex: (?i)^(?:(?:\w+[._])*(?:value|val|literal|raw|line|text|data|setting|field|cell|payload|contents?)(?:\.(?:strip|decode)\(\))?|.*\.(?:read|read_text|readline)\(\)|os\.(?:environ|getenv)\b.*)$
