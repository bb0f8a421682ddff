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
                      def $NAME(...): ...
                  - patterns:
                      - pattern-inside: $CALL(..., $NAME=$VALUE, ...)
                      - focus-metavariable: $VALUE
                  - patterns:
                      - pattern-inside: '{..., "$NAME": $VALUE, ...}'
                      - focus-metavariable: $VALUE
              - metavariable-regex:
                  metavariable: $NAME
                  regex: (?i)^(?!test)(?:.*[\W_])?(?:password|passwd|passphrase|passcode|secret|nonce|salt|otp|totp|iv|csrf|(?:api|secret|session|access|signing|encryption|private|license|aes|auth)_?key|session_?id|(?:reset|verification|confirmation|activation|auth|recovery|backup|invite|login|otp|security|sms|mfa|2fa)_?(?:code|token|pin|link)s?|(?:access|refresh|session|api|csrf|xsrf|bearer|secret|share)_?token)["'\]]*$
          # A bare "token" may be a word or a lexeme, so it counts only where it is built like a secret.
          - patterns:
              - *named
              - metavariable-regex:
                  metavariable: $NAME
                  regex: (?i)^(?!test)(?:.*[\W_])?token["'\]]*$
              - pattern-either:
                  - pattern-inside: '"".join(...)'
                  - pattern-inside: random.getrandbits(...)
                  - pattern-inside: random.randbytes(...)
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
          regex: ^(?:choices|sample|randint|randrange|getrandbits|randbytes|random)$
      - pattern-not-inside: $CLOCK.sleep(...)
      - pattern-not-regex: (?im)^.*(?:delay|jitter|backoff|wait|ttl|expir|length|size)\w* \+?= .*$
      - *not-another-random
      - *making-a-secret
