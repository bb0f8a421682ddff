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
          - pattern-not-regex: (?ms)^[^\n]*(?:extraction_filter|data_filter|is_relative_to|commonpath|is_within).*?(?=^ *(?:async )?def |\z)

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

  - id: archive-member-path
    languages: [python]
    severity: WARNING
    message: >-
      An archive member's name is used as a path, so the archive can write outside the target folder.
      Resolve the path and check it with is_relative_to(), or use ZipFile.extract().
    metadata: {cwe: CWE-22}
    mode: taint
    options:
      taint_assume_safe_functions: true
      taint_assume_safe_indexes: true
      taint_assume_safe_booleans: true
    pattern-sources:
      - patterns:
          - pattern: $ARCHIVE.$LIST()
          - metavariable-regex: {metavariable: $LIST, regex: '^(?:namelist|infolist|getnames|getmembers)$'}
      - pattern: $ARCHIVE.filelist
      - pattern: zipfile.Path(...).iterdir()
      - patterns:
          - pattern-inside: |
              for $MEMBER in $ARCHIVE: ...
          - pattern-either:
              - pattern: $MEMBER.name
              - pattern: $MEMBER.path
          - pattern-either:
              - pattern-inside: |
                  with tarfile.$OPEN(...) as $ARCHIVE: ...
              - pattern-inside: |
                  $ARCHIVE = tarfile.$OPEN(...)
                  ...
              - pattern-regex: (?s)\bfor \w+ in (\w+):(?=(?:(?!\bdef ).)*?\1\.extractfile\().*?(?=\bdef |\z)
    pattern-propagators:
      - by-side-effect: false
        from: $FROM
        to: $TO
        patterns:
          - pattern-either:
              - pattern: $TO(..., $FROM, ...)
              - pattern: $TO(..., *$FROM, ...)
          - metavariable-regex:
              metavariable: $TO
              regex: (?s)^(?:.*\.)?(?:str|list|sorted|filter|enumerate|tqdm|format|join|joinpath|(?:Pure)?(?:Posix)?Path|abspath|realpath|normpath|relpath|fspath|splitext|getinfo|getmember)$
      - by-side-effect: false
        from: $FROM
        to: $TO
        patterns:  # a method's result; each pattern inside the other, so that both match the same call
          - patterns: [{pattern: $TO(...)}, {pattern-inside: $FROM.$METHOD(...)}]
          - patterns: [{pattern: $FROM.$METHOD(...)}, {pattern-inside: $TO(...)}]
          - metavariable-regex:
              metavariable: $METHOD
              regex: ^(?:[lr]?strip|lower|r?split|r?partition|replace|remove(?:prefix|suffix)|decode|resolve|absolute|joinpath|with_suffix|as_posix)$
    pattern-sanitizers:
      - pattern-either:
          - pattern: $WRAP(...).name
          - pattern: $PATH.stem
          - pattern: $PATH.split("/")[-1]
          - pattern: $PATH.rsplit("/", 1)[-1]
          - pattern: $ARCHIVE.extract(...)
    pattern-sinks:
      - patterns:
          - pattern-either:
              - patterns:
                  - pattern-either:
                      - pattern: open($PATH, "$MODE", ...)
                      - pattern: open($PATH, ..., mode="$MODE", ...)
                      - pattern: io.open($PATH, "$MODE", ...)
                      - pattern: $PATH.open("$MODE", ...)
                      - pattern: $PATH.open(..., mode="$MODE", ...)
                  - metavariable-regex: {metavariable: $MODE, regex: '^[wax][bt+]*$'}
              - pattern: $PATH.write_bytes(...)
              - pattern: $PATH.write_text(...)
              - pattern: os.open($PATH, ...)
              - pattern: shutil.move($SOURCE, $PATH)
              - pattern: os.symlink($SOURCE, $PATH)
          # Members are often checked in a loop of their own, so any check in the function counts.
          - pattern-not-regex: (?ms)^[^\n]*(?:relative_to\(|commonpath\(|\.parents\b|["']\.\.["'] (?:not )?in |startswith\(\(?["']\.\.|pardir|\b_?(?:is_(?:safe|within|inside)|validate|ensure_(?:safe|within|inside)|check_(?:member|path|name))\w*\(|(?:resolve|realpath|abspath|normpath)\((?:(?!\bdef ).)*?\.startswith\().*?(?=^ *(?:async )?def |\z)
          - focus-metavariable: $PATH

  - id: tar-filter-trusted
    languages: [python]
    severity: WARNING
    message: >-
      This filter lets a tar member write outside the target folder.
      Use the "data" filter.
    metadata: {cwe: CWE-22, bandit: [B202]}
    fix: '"data"'
    patterns:
      - pattern: $EXTRACT(..., filter=$FILTER, ...)
      - metavariable-regex: {metavariable: $FILTER, regex: '^(?:.fully_trusted.|tarfile\.fully_trusted_filter)$'}
      - focus-metavariable: $FILTER

  - id: unpack-archive-unfiltered
    languages: [python]
    severity: WARNING
    message: >-
      If the archive is a tar file, a member can name a path outside the target folder.
      Pass filter="data", or format="zip" for a zip file.
    metadata: {cwe: CWE-22}
    patterns:
      - pattern: shutil.unpack_archive(...)
      - pattern-not: shutil.unpack_archive(..., filter=$FILTER, ...)
      - pattern-not-regex: zip
