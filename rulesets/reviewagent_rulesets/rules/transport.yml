# Certificate, host key and token checks that are turned off.
rules:
  - id: tls-verify-off
    languages: [python]
    severity: WARNING
    message: >-
      The server's certificate is not checked, so anyone on the path can pose as the server.
      Pass verify=True, or the path of your CA bundle.
    metadata: {cwe: CWE-295, bandit: [B501]}
    fix: "True"
    patterns:
      - pattern-either:
          - pattern: requests.$METHOD(..., verify=$FLAG, ...)
          - pattern: httpx.$METHOD(..., verify=$FLAG, ...)
          - patterns:
              - pattern: $CLIENT.$METHOD(..., verify=$FLAG, ...)
              - metavariable-regex:
                  metavariable: $METHOD
                  regex: ^(?:get|post|put|patch|delete|head|options|request|send|stream|client|resource)$
              - &uses-http-client
                pattern-regex: (?s)\A(?=.*?(?:requests|httpx|boto3|[sS]ession)).*
          - patterns:
              - pattern: $SESSION.verify = $FLAG
              - *uses-http-client
              - pattern-not: self.verify = $FLAG
          - pattern: $CLIENT(..., verify_ssl=$FLAG, ...)
          - pattern: $CLIENT(..., verify_certs=$FLAG, ...)
          - pattern: $CLIENT(..., validate_cert=$FLAG, ...)
          - pattern: $CLIENT(..., validate_certs=$FLAG, ...)
          - pattern: $CLIENT(..., ssl_verify=$FLAG, ...)
          - pattern: aiohttp.TCPConnector(..., ssl=$FLAG, ...)
          - patterns:
              - pattern: $SESSION.$METHOD(..., ssl=$FLAG, ...)
              - pattern-regex: (?s)\A(?=.*?aiohttp).*
              - metavariable-regex:
                  metavariable: $METHOD
                  regex: ^(?:get|post|put|patch|delete|head|options|request|ws_connect)$
      - metavariable-regex: {metavariable: $FLAG, regex: ^False$}
      - focus-metavariable: $FLAG

  - id: tls-unverified-context
    languages: [python]
    severity: WARNING
    message: >-
      This TLS context accepts any certificate.
      Use ssl.create_default_context().
    metadata: {cwe: CWE-295, imports: [ssl], bandit: [B323]}
    fix: ssl.create_default_context()
    pattern-either:
      - pattern: ssl._create_unverified_context()
      - pattern: ssl._create_stdlib_context()
