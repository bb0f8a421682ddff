# Secrets made by a generator whose output can be predicted.
rules:
  - id: weak-random-choice
    languages: [python]
    severity: WARNING
    message: >-
      A secret is made with random.choice(), whose output can be predicted.
      Use secrets.choice().
    metadata: {cwe: CWE-338, imports: [secrets], bandit: [B311]}
    fix: secrets.choice($ITEMS)
    patterns:
      - pattern: random.choice($ITEMS)
      - &not-another-random
        pattern-not-inside: |
          random = $GENERATOR
          ...
      - metavariable-regex:  # picking one of several existing secrets makes none
          metavariable: $ITEMS
          regex: (?is)^(?!.*(?:tokens|keys|passwords|secrets|vocab))
      - &making-a-secret
        pattern-either:
          - patterns:
              - &named
                pattern-either:
                  - pattern-inside: $NAME = ...
                  - pattern-inside: "$NAME: $TYPE = ..."
                  - pattern-inside: $NAME += ...
                  - pattern-inside: $NAME.append(...)
                  - pattern-inside: |
                      $PARTS = ...
                      $NAME = "".join($PARTS)
                  - pattern-inside: |
                      def $NAME(...): ...
                  - patterns:
                      - pattern-inside: $CALL(..., $NAME=$VALUE, ...)
                      - focus-metavariable: $VALUE
                  - patterns:
                      - pattern-inside: '{..., "$NAME": $VALUE, ...}'
                      - focus-metavariable: $VALUE
              - metavariable-regex:
                  metavariable: $NAME
                  regex: (?i)^(?!test)(?:.*[\W_])?(?:password|passwd|passphrase|passcode|secret|nonce|salt|otp|totp|iv|csrf|(?:api|secret|session|access|signing|encryption|private|license|aes|auth)_?key|session_?id|sid|(?:reset|verification|confirmation|activation|auth|recovery|backup|invite|login|otp|security|sms|mfa|2fa)_?(?:code|token|pin|link)s?|(?:access|refresh|session|api|csrf|xsrf|bearer|secret|share)_?token)["'\]]*$
          - patterns:
              - *named
              - metavariable-regex: {metavariable: $NAME, regex: '(?i)^(?:.*[\W_])?key$'}
              - pattern-either:
                  - pattern-inside: bytes(...)
                  - pattern-inside: random.randbytes(...)
          # Whatever its name, the function's docstring promises a value that cannot be guessed.
          - pattern-regex: (?ms)^( *)(?:async )?def \w+\([^:]*(?::[^\n][^:]*)*:\n\s*"""(?!(?:(?!""").)*?(?i:\b(?:not|non|never|no|unlike|instead|use)\b|n't))(?:(?!""").)*?(?i:cryptographically[ -](?:secure|strong|random)|\bsecure random|\bunguessable).*?(?=\n\1[\w@]|\n[\w@]|\z)
          # A bare "token" may be a word or a lexeme, so it counts only where it is built like a secret.
          - patterns:
              - *named
              - metavariable-regex:
                  metavariable: $NAME
                  regex: (?i)^(?!test)(?:.*[\W_])?token["'\]]*$
              - pattern-either:
                  - pattern-inside: '"".join(...)'
                  - pattern-inside: |
                      $PARTS = ...
                      $NAME = "".join($PARTS)
                  - pattern-inside: random.getrandbits(...)
                  - pattern-inside: random.randbytes(...)
                  - pattern-inside: uuid.uuid1(...)
                  - pattern-inside: hashlib.$HASH(...)
                  - pattern-regex: (?is)\A(?=.*?(?:secret|password|login|session|hexdigest|ascii_letters)).*

  - id: weak-random-secret
    languages: [python]
    severity: WARNING
    message: >-
      A secret is made with the random module, whose output can be predicted.
      Use secrets.token_urlsafe(), or the same method of secrets.SystemRandom().
    metadata: {cwe: CWE-338, imports: [secrets], bandit: [B311]}
    fix: secrets.SystemRandom().$METHOD($...ARGUMENTS)
    patterns:
      - pattern: random.$METHOD($...ARGUMENTS)
      - metavariable-regex:
          metavariable: $METHOD
          regex: ^(?:choices|sample|randint|randrange|getrandbits|randbytes|random|shuffle)$
      - pattern-not-regex: (?s)(?:secrets\.|SystemRandom|urandom).*\Krandom\.shuffle  # only the order is weak
      - pattern-not-inside: $CLOCK.sleep(...)
      - pattern-not-regex: (?im)^.*(?:delay|jitter|backoff|wait|ttl|expir|length|size)\w* \+?= .*$
      - *not-another-random
      - *making-a-secret

  - id: predictable-secret
    languages: [python]
    severity: WARNING
    message: >-
      A secret is made from the clock, the host or a seeded generator, so it can be predicted.
      Use secrets.token_urlsafe().
    metadata: {cwe: CWE-340, bandit: [B311]}
    patterns:
      - pattern-either:
          - pattern: uuid.uuid1(...)
          - pattern: random.Random(...)
          - pattern: numpy.random.bytes(...)
          - patterns:
              - pattern: $GENERATOR.$METHOD(...)
              - pattern-inside: |
                  $GENERATOR = random.Random(...)
                  ...
              - pattern-not-regex: (?s)\bdef \w*(?:token|password|secret|key|code)\((?:(?!\bdef ).)*?Random\(.*?(?=\bdef |\z)
          - patterns:
              - pattern: self.$GENERATOR.$METHOD(...)
              - pattern-either:
                  - pattern-inside: |
                      class $OWNER:
                        ...
                        def __init__(...):
                          ...
                          self.$GENERATOR = <... random.Random(...) ...>
                          ...
                        ...
                  - pattern-inside: |
                      class $OWNER:
                        ...
                        $GENERATOR = random.Random(...)
                        ...
          - patterns:
              - pattern: time.time()
              - pattern-inside: hashlib.$HASH(...)
              - pattern-not-regex: (?m)^.*(?:urandom|secrets\.|uuid4|(?i:secret|key)\b(?! =)).*$
      - *making-a-secret

  - id: weak-random-helper
    languages: [python]
    severity: WARNING
    message: >-
      A secret comes from a helper that uses the random module, whose output can be predicted.
      Use secrets.token_urlsafe().
    metadata: {cwe: CWE-338}
    patterns:
      - pattern-regex: (?s)\A(?=.*?\brandom\.).*
      - pattern: $HELPER(...)
      - pattern-inside: |
          def $HELPER(...):
            ...
            return $VALUE
          ...
      - metavariable-regex:
          metavariable: $VALUE
          regex: (?s).*(?<![\w.])random\.(?:choices?|sample|randint|randrange|getrandbits|randbytes)\(
      - metavariable-regex:  # else it is reported itself, or makes no text
          metavariable: $HELPER
          regex: (?i)^(?!.*(?:token|password|secret|salt|nonce|otp|key$|delay|jitter|length|size))
      - pattern-not-regex: (?s)\A(?=.*?\brandom = ).*
      - *making-a-secret
