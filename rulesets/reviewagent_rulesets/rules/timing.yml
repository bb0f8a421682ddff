# Comparisons that leak, through their timing, how much of a guess was right.
rules:
  - id: timing-unsafe-signature-equal
    languages: [python]
    severity: WARNING
    message: >-
      A signature or MAC is compared with ==, whose timing shows how many leading bytes match.
      Use hmac.compare_digest().
    metadata: {cwe: CWE-208, imports: [hmac]}
    fix: hmac.compare_digest($A, $B)
    mode: taint
    pattern-sources: &signatures
      - pattern: hmac.new(...)
      - pattern: hmac.digest(...)
      - pattern: hmac.HMAC(...)
      - pattern: hashlib.pbkdf2_hmac(...)
      - pattern: hashlib.scrypt(...)
      # A plain digest is a checksum; it is a secret only when a secret went into it.
      - patterns:
          - pattern-either:
              - pattern: hashlib.$HASH(..., $DATA, ...)
              - pattern: hashlib.$HASH(..., key=$DATA, ...)
          - metavariable-regex:
              metavariable: $DATA
              regex: (?is).*(?:secret|passw|(?:signing|private|api|shared)_key)
      # Names count only in a file about secrets: elsewhere a signature is a function's or a file format's.
      - patterns:
          - pattern-regex: (?is)\A(?=.*?(?:hmac|secret|webhook|signing_key)).*
          - pattern-either:
              - patterns:
                  - pattern: $MAKE(...)
                  - metavariable-regex:
                      metavariable: $MAKE
                      regex: (?i)^(?:\w+\.)*_*(?:(?:get|compute|calc|calculate|make|gen|generate|create|build|derive|expected)_?(?:\w+_)?(?:signature|sig|hmac)|(?:compute|calc|calculate|expected)_mac|sign(?:_(?:payload|body|message|data|value|request))?|salted_hmac|hash_password)$
                  - pattern-not: $MAKE()
                  - pattern-not-regex: (?i)signature\((?:self\.)?_?(?:f|fn|func|function|method|cls|obj|callable)\)|(?:np|numpy|torch|math)\.sign\(
              - patterns:
                  - pattern-either:
                      - pattern: $NAME == $OTHER
                      - pattern: $OTHER == $NAME
                      - pattern: $NAME != $OTHER
                      - pattern: $OTHER != $NAME
                  - metavariable-regex:
                      metavariable: $NAME
                      regex: ^(?:\w+\.)*_*(?:(?:expected|computed|calculated|provided|received|given|supplied|claimed|valid|correct|request|header|client)_(?:signature|sig|hmac|mac)|(?:\w+_)?hmac(?:_digest|_value)?|signature)$
                  - pattern-not-inside: |
                      $NAME = inspect.signature(...)
                      ...
                  - pattern-not-inside: |
                      def __eq__(...): ...
                  - pattern-not-regex: (?i)\bother\.|\b(?:old|new|prev|previous|last|cached)_|\b(?-i:[A-Z_]{3,})\b
                  - focus-metavariable: $NAME
    pattern-sanitizers: &not-signatures
      # What another function makes of a signature (a response, a length) is not the signature.
      - exact: true
        patterns:
          - pattern: $CALL(...)
          - metavariable-regex:
              metavariable: $CALL
              regex: (?is)^(?!.*(?:hmac|hashlib|digest|code|hex|b64|base64|sig|mac|hash_password|strip|lower|upper|format|finalize|bytes|\bstr)\w*(?:\.\w+)?$)
    pattern-sinks:
      - patterns:
          - pattern: $A == $B
          - pattern-not-inside: assert ...
          - metavariable-regex: &left-is-no-constant
              metavariable: $A
              regex: &no-constant (?s)^(?!(?:None|True|False|-?\d\w*|[bB]?"[^"]*"|[bB]?'[^']*'|len\(.*|.*\.(?:digest_size|block_size|name))$)
          - metavariable-regex: &right-is-no-constant
              metavariable: $B
              regex: *no-constant

  - id: timing-unsafe-signature-not-equal
    languages: [python]
    severity: WARNING
    message: >-
      A signature or MAC is compared with !=, whose timing shows how many leading bytes match.
      Use not hmac.compare_digest().
    metadata: {cwe: CWE-208, imports: [hmac]}
    fix: not hmac.compare_digest($A, $B)
    mode: taint
    pattern-sources: *signatures
    pattern-sanitizers: *not-signatures
    pattern-sinks:
      - patterns:
          - pattern: $A != $B
          - pattern-not-inside: assert ...
          - metavariable-regex: *left-is-no-constant
          - metavariable-regex: *right-is-no-constant
