# Archives whose member names can point outside the folder that they are unpacked into.
rules:
  - id: tar-extract-unfiltered
    languages: [python]
    severity: WARNING
    message: >-
      A tar member can name a path or a link outside the target folder.
      Pass filter="data".
    metadata: {cwe: CWE-22, bandit: [B202]}
    fix-regex:
      regex: (?s)^(.*[^\s,(])[\s,]*\)$
      replacement: \1, filter="data")
    patterns:
      - pattern-either:
          - pattern: $TAR.extractall($FIRST, ...)
          - pattern: $TAR.extractall(..., path=$PATH, ...)
          - pattern: $TAR.extract($FIRST, ...)
      - pattern-not: $TAR.$METHOD(..., filter=$FILTER, ...)
      - pattern-not: $TAR.$METHOD(..., members=$CHOOSE(...), ...)
      - pattern-not: $TAR.$METHOD(..., **$OPTIONS)
      - &is-unchecked-tar
        patterns:
          - pattern-either:
              - pattern-inside: |
                  with tarfile.$OPEN(...) as $TAR: ...
              - pattern-inside: |
                  $TAR = tarfile.$OPEN(...)
                  ...
              - pattern-inside: |
                  def $FUNCTION(..., $TAR: tarfile.TarFile, ...): ...
              - pattern-inside: tarfile.$OPEN(...).$EXTRACT(...)
          - pattern-not-regex: (?s)\A(?=.*?(?:extraction_filter|data_filter|is_relative_to|commonpath|is_within)).*

  - id: tar-extract-here-unfiltered
    languages: [python]
    severity: WARNING
    message: >-
      A tar member can name a path or a link outside the current folder.
      Pass filter="data".
    metadata: {cwe: CWE-22, bandit: [B202]}
    fix: $TAR.extractall(filter="data")
    patterns:
      - pattern: $TAR.extractall()
      - *is-unchecked-tar
