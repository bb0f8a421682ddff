# Loaders that can build any object, and so run any code.
rules:
  - id: yaml-unsafe-load
    languages: [python]
    severity: WARNING
    message: >-
      This YAML loader can build any Python object, so a document can run code.
      Use yaml.safe_load().
    metadata: {cwe: CWE-502, imports: [yaml], bandit: [B506]}
    fix: yaml.safe_load($STREAM)
    patterns:
      - pattern-either:
          - pattern: yaml.unsafe_load($STREAM)
          - pattern: yaml.load($STREAM)
          - patterns:
              - pattern-either:
                  - pattern: yaml.load($STREAM, Loader=yaml.$LOADER)
                  - pattern: yaml.load($STREAM, yaml.$LOADER)
              - metavariable-regex: &unsafe-loader
                  metavariable: $LOADER
                  regex: ^C?(?:Unsafe|Full)?Loader$
      - &is-pyyaml  # ruamel's YAML() object is also called yaml, and is safe
        pattern-not-regex: (?s)\A(?=.*?\bruamel\b).*

  - id: yaml-unsafe-load-all
    languages: [python]
    severity: WARNING
    message: >-
      This YAML loader can build any Python object, so a document can run code.
      Use yaml.safe_load_all().
    metadata: {cwe: CWE-502, imports: [yaml]}
    fix: yaml.safe_load_all($STREAM)
    patterns:
      - pattern-either:
          - pattern: yaml.unsafe_load_all($STREAM)
          - pattern: yaml.load_all($STREAM)
          - patterns:
              - pattern-either:
                  - pattern: yaml.load_all($STREAM, Loader=yaml.$LOADER)
                  - pattern: yaml.load_all($STREAM, yaml.$LOADER)
              - metavariable-regex: *unsafe-loader
      - *is-pyyaml

  - id: torch-load-pickle
    languages: [python]
    severity: WARNING
    message: >-
      With weights_only=False, torch.load() unpickles the file, which can run code.
      Pass weights_only=True.
    metadata: {cwe: CWE-502, bandit: [B614]}
    fix: "True"
    patterns:
      - pattern: torch.load(..., weights_only=$FLAG, ...)
      - metavariable-regex: {metavariable: $FLAG, regex: ^False$}
      - focus-metavariable: $FLAG

  - id: numpy-load-pickle
    languages: [python]
    severity: WARNING
    message: >-
      With allow_pickle=True, numpy.load() unpickles the file, which can run code.
      Pass allow_pickle=False and store plain arrays.
    metadata: {cwe: CWE-502}
    fix: "False"
    patterns:
      - pattern: numpy.load(..., allow_pickle=$FLAG, ...)
      - metavariable-regex: {metavariable: $FLAG, regex: ^True$}
      - focus-metavariable: $FLAG

  - id: yaml-unsafe-loader
    languages: [python]
    severity: WARNING
    message: >-
      This YAML loader can build any Python object, so a document can run code.
      Use the safe loader.
    metadata: {cwe: CWE-502}
    pattern-either:
      - pattern: yaml.Loader($STREAM)
      - pattern: yaml.UnsafeLoader($STREAM)
      - pattern: yaml.CLoader($STREAM)
      - pattern: getattr(yaml, $FASTER, yaml.Loader)
      - pattern: YAML(..., typ="unsafe", ...)

  - id: pickle-variant-load
    languages: [python]
    severity: WARNING
    message: >-
      This loader is pickle under another name, so the data can run code.
      Use JSON or another format that holds only data.
    metadata: {cwe: CWE-502, bandit: [B301]}
    pattern-either:
      - pattern: cloudpickle.load(...)
      - pattern: cloudpickle.loads(...)
      - pattern: _pickle.load(...)
      - pattern: _pickle.loads(...)
      - pattern: pickle._loads(...)
      - pattern: pickle._Unpickler(...)
      - pattern: jsonpickle.loads(...)
      - patterns:
          - pattern: |
              class $LOADER(pickle.Unpickler): ...
          - pattern-not-regex: \bfind_class\b
          - focus-metavariable: $LOADER

  - id: model-file-load
    languages: [python]
    severity: INFO
    message: >-
      This call unpickles a file, which can run code.
      Load only files that you made, or use a format such as safetensors or skops.
    metadata: {cwe: CWE-502}
    pattern-either:
      - pattern: joblib.load(...)
      - pattern: keras.models.load_model(..., safe_mode=False, ...)
