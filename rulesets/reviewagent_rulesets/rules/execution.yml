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

  - id: hidden-dangerous-call
    languages: [python]
    severity: WARNING
    message: >-
      A function that runs code or shell commands is reached indirectly, which hides it from review.
      Call a safe alternative by name, such as subprocess.run() with a list or ast.literal_eval().
    metadata: {cwe: CWE-94}
    patterns:
      - pattern-either:
          - pattern: getattr($MODULE, "$NAME", ...)
          - pattern: __import__($MODULE).$NAME
          - pattern: importlib.import_module($MODULE).$NAME
          - pattern: sys.modules[$MODULE].$NAME
          - pattern: vars($MODULE)["$NAME"]
          - pattern: $MODULE.__dict__["$NAME"]
      - metavariable-regex:
          metavariable: $MODULE
          regex: ^(?:[\w.]*import\w*\()?["']?(?:os|posix|subprocess|builtins|__builtins__|_?pickle|marshal)["']?\)?$
      - metavariable-regex:
          metavariable: $NAME
          regex: ^(?:system|popen|eval|exec|getoutput|getstatusoutput|loads?)$

  - id: aliased-dangerous-call
    languages: [python]
    severity: WARNING
    message: >-
      A function that runs code or shell commands is used under another name, which hides it from review.
      Call a safe alternative by name, such as subprocess.run() with a list or json.loads().
    metadata: {cwe: CWE-94}
    pattern-either:
      - pattern: builtins.eval(...)
      - pattern: builtins.exec(...)
      - pattern: __builtins__["eval"]
      - pattern: __builtins__["exec"]
      - pattern: posix.system(...)
      - patterns:
          - pattern-regex: (?s)\A(?=.*?\b(?:eval|exec|system|popen|getoutput|loads?|unsafe_load)(?:[,)}]|\s*\n)).*
          - pattern-either:
              - pattern: $ALIAS = $FUNCTION
              - pattern: '{..., $KEY: $FUNCTION, ...}'
              - pattern: map($FUNCTION, ...)
              - pattern: functools.partial($FUNCTION, ...)
              - pattern: $POOL.map($FUNCTION, ...)
              - pattern: $POOL.submit($FUNCTION, ...)
              - pattern: $CALL(..., type=$FUNCTION, ...)
              - pattern: $CALL(..., target=$FUNCTION, ...)
          - metavariable-regex:
              metavariable: $FUNCTION
              regex: ^(?:eval|exec|os\.system|os\.popen|subprocess\.getoutput|pickle\.loads?|marshal\.loads?|yaml\.unsafe_load)$
          - pattern-not-inside: |
              def $OWNER(..., $FUNCTION, ...): ...
          - pattern-not-regex: (?s)\A(?=.*?\bdef (?:eval|exec)\().*

  - id: asyncio-shell-command
    languages: [python]
    severity: WARNING
    message: >-
      A shell runs a command that is not a constant.
      Use asyncio.create_subprocess_exec() with separate arguments.
    metadata: {cwe: CWE-78}
    patterns:
      - pattern-either:
          - pattern: asyncio.create_subprocess_shell($COMMAND, ...)
          - pattern: asyncio.subprocess.create_subprocess_shell($COMMAND, ...)
          - pattern: $LOOP.subprocess_shell($PROTOCOL, $COMMAND, ...)
      - pattern-not: asyncio.create_subprocess_shell("...", ...)
      - &not-quoted
        pattern-not-regex: (?ms)^[^\n]*(?:\bquote|shlex\.join)\(.*?(?=^ *(?:async )?def |\z)

  - id: shell-dash-c
    languages: [python]
    severity: WARNING
    message: >-
      A shell is started with -c on a command that is not a constant, which is the same as shell=True.
      Run the program itself with a list of arguments, or quote each value with shlex.quote().
    metadata: {cwe: CWE-78, bandit: [B603, B606, B607]}
    patterns:
      - pattern-regex: (?s)\A(?=.*?["'](?:-[a-z]*c|/[cC]|-Command)["']).*
      - pattern-either:
          - pattern: '[..., "$SHELL", "$FLAG", $COMMAND, ...]'
          - pattern: ("$SHELL", "$FLAG", $COMMAND, ...)
          - pattern: $RUN(..., "$SHELL", "$FLAG", $COMMAND, ...)
      - metavariable-regex:
          metavariable: $SHELL
          regex: ^(?:/[\w/]*/)?(?:sh|bash|zsh|dash|cmd(?:\.exe)?|powershell|pwsh)$
      - metavariable-regex: {metavariable: $FLAG, regex: '^(?:-[a-z]*c|/[cC]|-Command)$'}
      - metavariable-regex: {metavariable: $COMMAND, regex: '^(?![A-Z_]+$)'}
      - pattern-not: '[..., "$SHELL", "$FLAG", "...", ...]'
      - pattern-not: ("$SHELL", "$FLAG", "...", ...)
      - pattern-not: $RUN(..., "$SHELL", "$FLAG", "...", ...)
      - *not-quoted

  - id: remote-shell-command
    languages: [python]
    severity: WARNING
    message: >-
      A value is formatted into a command that the other machine's shell runs.
      Quote the value with shlex.quote().
    metadata: {cwe: CWE-78, bandit: [B603, B607]}
    patterns:
      - pattern-regex: (?s)\A(?=.*?ssh["']).*
      - pattern: '["ssh", ..., $COMMAND]'
      - metavariable-regex: {metavariable: $COMMAND, regex: '^f["''][\w/.-]+ [^{]*\{[a-z]'}
      - *not-quoted

  - id: shell-in-options
    languages: [python]
    severity: WARNING
    message: >-
      A shell is turned on through a dictionary of options.
      Drop the option and pass a list of arguments.
    metadata: {cwe: CWE-78}
    patterns:
      - pattern-either:
          - pattern: '{..., "shell": True, ...}'
          - pattern: $OPTIONS["shell"] = True
          - pattern: $OPTIONS.setdefault("shell", True)
      - pattern-regex: (?s)\A(?=.*?\b(?:subprocess\.\w+|Popen)\([^\n]*\*\*).*

  - id: command-split-after-formatting
    languages: [python]
    severity: INFO
    message: >-
      A command line is formatted and then split, so a value with a space in it adds arguments.
      Build the list of arguments directly.
    metadata: {cwe: CWE-88}
    patterns:
      - pattern-either:
          - pattern: subprocess.$RUN(f"...{$VALUE}...".split(), ...)
          - pattern: subprocess.$RUN(shlex.split(f"...{$VALUE}..."), ...)
      - *not-quoted

  - id: python-dash-c-formatted
    languages: [python]
    severity: INFO
    message: >-
      A value is formatted into Python source that another interpreter runs.
      Pass the value as an argument and read it from sys.argv.
    metadata: {cwe: CWE-94}
    pattern: '[sys.executable, ..., "-c", f"...{$VALUE}...", ...]'

  - id: code-run-by-console
    languages: [python]
    severity: WARNING
    message: >-
      Text that is not a constant is run as Python code without calling eval() or exec() by name.
      Parse the text as data, or look the action up in a fixed table.
    metadata: {cwe: CWE-94}
    pattern-either:
      - pattern: code.InteractiveInterpreter(...).runsource(...)
      - pattern: code.InteractiveConsole(...).push(...)
      - pattern: types.FunctionType(compile(...), ...)
      - patterns:
          - pattern-inside: |
              $CODE = compile(...)
              ...
          - pattern: types.FunctionType($CODE, ...)
