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

  - id: timing-unsafe-secret-comparison
    languages: [python]
    severity: WARNING
    message: >-
      A secret is compared with == or !=, whose timing shows how many leading characters match.
      Use hmac.compare_digest(), after ruling out None.
    metadata: {cwe: CWE-208}
    patterns:
      - pattern-regex: (?is)\A(?=.*?(?:secret|passw|token|otp|(?:api|admin|master)_?key)).*
      - pattern-either:
          - patterns:
              - pattern-either: &comparisons
                  - pattern: $SECRET == $OTHER
                  - pattern: $OTHER == $SECRET
                  - pattern: $SECRET != $OTHER
                  - pattern: $OTHER != $SECRET
              - metavariable-regex:
                  metavariable: $SECRET
                  regex: (?i)^(?:.*[\W_])?(?:(?:api|secret|admin|master)_?key|(?:api|auth|access|admin|csrf|xsrf|bearer|secret|reset|session|webhook|verify|verification)[_-]?token|secret|password_hash|hashed_password|(?:stored|expected|admin|correct)_(?:password|otp))["')\]}]*$
          - patterns:
              - pattern-either: *comparisons
              - metavariable-regex: {metavariable: $SECRET, regex: '^(?:f["'']Bearer \{|["'']Bearer ["''] \+)'}
          # A bare "token" or "password" counts only in a function that checks credentials.
          - patterns:
              - pattern-either: *comparisons
              - pattern-inside: |
                  def $FUNCTION(...): ...
              - metavariable-regex:
                  metavariable: $FUNCTION
                  regex: (?i).*(?:authenticat|authori[sz]|auth$|login|(?:verify|check|valid\w*)_(?:\w+_)?(?:token|password|credentials)|^verify$)
              - metavariable-regex:
                  metavariable: $SECRET
                  regex: (?i)^(?:.*[\W_])?(?:token|password)["')\]}]*$
              - pattern-regex: (?is)\A(?=.*?(?:secret|hmac|bearer|password|authoriz|authentic)).*
      - metavariable-regex:
          metavariable: $OTHER
          regex: *no-constant
      - metavariable-regex:
          metavariable: $SECRET
          regex: ^(?!["'](?!Bearer)|len\(|[A-Z]\w*[a-z]\w*\.)
      - pattern-not-inside: assert ...
      - pattern-not-inside: |
          def __eq__(...): ...
      - pattern-not-inside: $QUERY.filter(...)
      - pattern-not-inside: $QUERY.where(...)
      # Two values from the same person, a change of value, or a name or kind that only sounds like a secret.
      - pattern-not-regex: (?i)confirm|repeat|again|retype|(?<![a-z])(?:old|new|previous|last|cached|default|placeholder|other|type|kind|name|mode)(?![a-z])|password_?[12]|signature|digest\(

  - id: timing-unsafe-check-function
    languages: [python]
    severity: WARNING
    message: >-
      A function that checks a secret compares with ==, whose timing shows how many leading characters match.
      Use hmac.compare_digest().
    metadata: {cwe: CWE-208, imports: [hmac]}
    fix: hmac.compare_digest($A, $B)
    patterns:
      - pattern-regex: (?s)\A(?=.*?def _?(?:constant_time|secure_|safe_|compare_digest|verify_|check_|validate_)).*
      - pattern: $A == $B
      - pattern-inside: return ...
      - pattern-either:
          - pattern-inside: |
              def $FUNCTION(..., $A, ..., $B, ...): ...
          - pattern-inside: |
              def $FUNCTION(..., $B, ..., $A, ...): ...
      - metavariable-regex:
          metavariable: $FUNCTION
          regex: ^_?(?:constant_time\w*|(?:secure|safe)_(?:str_)?(?:compare|cmp|equals?)|compare_digests?|(?:verify|check|validate)_(?:api_key|(?:csrf_|auth_|reset_)token|hmac|mac|secret)|verify_token)$
      - pattern-not-regex: (?i)(?:signature|_mac|secret|api_?key|token)\b(?!\()  # reported by the rules above

  - id: timing-unsafe-early-exit
    languages: [python]
    severity: WARNING
    message: >-
      This check of a secret stops at the first difference, so its timing shows how much matched.
      Use hmac.compare_digest().
    metadata: {cwe: CWE-208}
    patterns:
      - pattern-regex: (?s)\A(?=.*?def _?(?:constant_time|secure_|safe_|compare_|verify_|check_)).*
      - pattern-inside: |
          def $FUNCTION(...): ...
      - metavariable-regex:
          metavariable: $FUNCTION
          regex: ^_?(?:constant_time\w*|(?:secure|safe)_(?:compare|cmp|equals?)|(?:verify|check|compare)_(?:api_key|signature|digests?|hmac|mac|secret))$
      - pattern-either:
          - pattern: |
              for $A, $B in zip(...):
                if $A != $B:
                  return False
          - pattern: all($A == $B for $A, $B in zip(...))

  - id: timing-unsafe-configured-secret
    languages: [python]
    severity: WARNING
    message: >-
      A key from the settings or a request is compared with == or !=, whose timing shows how much of it matches.
      Use hmac.compare_digest(), after ruling out None.
    metadata: {cwe: CWE-208}
    mode: taint
    options: {taint_assume_safe_functions: true, taint_assume_safe_booleans: true}
    pattern-sources:
      - patterns:
          - pattern-regex: (?is)\A(?=.*?\b(?:headers|META|HTTP_\w+|request|environ\.get\(.HTTP)\b)(?=.*?(?:key|token|secret|password|signature)["'])(?=.*?[=!]= [a-z]).*
          - pattern-either:
              - pattern: $STORE["$NAME"]
              - pattern: $STORE.get("$NAME", ...)
              - pattern: os.getenv("$NAME", ...)
          - metavariable-regex:
              metavariable: $NAME
              regex: ^(?:(?:[A-Z]+_)*(?:(?:API|ADMIN|SECRET|ACCESS|MASTER|SHARED)_?KEY|TOKEN|SECRET|PASSWORD)|(?i:X-(?:\w+-)*(?:api-?key|admin-key|token|secret|signature(?:-256)?)))$
    pattern-sinks:
      - patterns:
          - pattern-either:
              - pattern: $A == $B
              - pattern: $A != $B
          - pattern-not-inside: assert ...
          - metavariable-regex: *left-is-no-constant
          - metavariable-regex: *right-is-no-constant
