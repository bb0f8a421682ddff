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
      # Turning checks off because the user asked for it is a feature.
      - &not-on-request
        pattern-not-inside:
          patterns:
            - pattern: |
                if $CONDITION: ...
            - metavariable-regex:
                metavariable: $CONDITION
                regex: (?is).*(?:verif|insecure|validate|check|cert|fingerprint|\bca_?(?:file|path)|ssl_?mode)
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

  - id: tls-verify-off-indirect
    languages: [python]
    severity: WARNING
    message: >-
      Certificate checks are turned off by a default or an option, so anyone on the path can pose as the server.
      Leave them on, and pass the path of your CA bundle if you need one.
    metadata: {cwe: CWE-295}
    patterns:
      - pattern-either:
          - pattern: $OPTIONS["verify"] = False
          - pattern: $OPTIONS.setdefault("verify", False)
          - pattern: '{..., "verify": False, ...}'
          - pattern: dict(..., verify=False, ...)
          - pattern: functools.partial(..., verify=False, ...)
          - patterns:
              - pattern: $CLIENT.$METHOD(..., verify=$FLAG, ...)
              - metavariable-regex: {metavariable: $FLAG, regex: '^(?!False$)'}
              - pattern-either:
                  - pattern: $CLIENT.$METHOD(..., verify=False, ...)
                  - pattern-inside: |
                      def $FUNCTION(..., $FLAG=False, ...): ...
      - *uses-http-client
      - *not-on-request

  - id: tls-hostname-unchecked
    languages: [python]
    severity: WARNING
    message: >-
      The certificate's host name is not checked, so any valid certificate is accepted.
      Leave check_hostname on.
    metadata: {cwe: CWE-297}
    patterns:
      - pattern-either:
          - pattern: $CONTEXT.check_hostname = False
          - pattern: $CLIENT(..., assert_hostname=False, ...)
      - pattern-not: self.check_hostname = False
      - *not-on-request

  - id: tls-certificate-optional
    languages: [python]
    severity: WARNING
    message: >-
      The peer's certificate is not checked, so anyone on the path can pose as the server.
      Use ssl.CERT_REQUIRED.
    metadata: {cwe: CWE-295}
    patterns:
      - pattern-either:
          - pattern: $CONTEXT.verify_mode = ssl.CERT_NONE
          - pattern: $CONTEXT.verify_mode = ssl.VerifyMode.CERT_NONE
          - pattern: $CLIENT(..., cert_reqs=ssl.CERT_NONE, ...)
          - pattern: $CLIENT(..., cert_reqs="CERT_NONE", ...)
          - pattern: $CLIENT(..., ssl_cert_reqs=ssl.CERT_NONE, ...)
          - pattern: $CLIENT(..., ssl_cert_reqs="none", ...)
          - pattern: '{..., "cert_reqs": ssl.CERT_NONE, ...}'
          - pattern: $CONTEXT.set_verify(OpenSSL.SSL.VERIFY_NONE, ...)
          - pattern: $CURL.setopt($MODULE.SSL_VERIFYPEER, 0)
          - pattern: $CURL.setopt($MODULE.SSL_VERIFYPEER, False)
          - pattern: $CLIENT(..., context=ssl.SSLContext(), ...)
          # Only PROTOCOL_TLS_CLIENT turns the checks on by itself.
          - patterns:
              - pattern-inside: |
                  $CONTEXT = ssl.SSLContext(...)
                  ...
              - pattern-either:
                  - pattern: $CONTEXT.wrap_socket(..., server_hostname=$HOST, ...)
                  - pattern: $CLIENT(..., context=$CONTEXT, ...)
              - pattern-regex: (?s)\A(?!.*?(?:PROTOCOL_TLS_(?:CLIENT|SERVER)|verify_mode|check_hostname|load_cert_chain))(?=.*?SSLContext\((?:\)|ssl\.PROTOCOL)).*
          - pattern: os.environ["PYTHONHTTPSVERIFY"] = "0"
      - *not-on-request

  - id: tls-default-context-replaced
    languages: [python]
    severity: WARNING
    message: >-
      Certificate checks are turned off for every HTTPS connection in the process.
      Keep the default, and pass a context with your CA bundle where you need one.
    metadata: {cwe: CWE-295, imports: [ssl]}
    fix: ssl._create_default_https_context = ssl.create_default_context
    pattern: ssl._create_default_https_context = ssl._create_unverified_context

  - id: tls-old-version
    languages: [python]
    severity: WARNING
    message: >-
      TLS versions before 1.2 are allowed, and they are broken.
      Set the minimum to ssl.TLSVersion.TLSv1_2.
    metadata: {cwe: CWE-326, imports: [ssl]}
    fix: $CONTEXT.minimum_version = ssl.TLSVersion.TLSv1_2
    patterns:
      - pattern: $CONTEXT.minimum_version = ssl.TLSVersion.$VERSION
      - metavariable-regex: {metavariable: $VERSION, regex: '^(?:SSLv3|TLSv1|TLSv1_1)$'}

  - id: starttls-unverified
    languages: [python]
    severity: INFO
    message: >-
      Without a context, starttls() accepts any certificate.
      Pass context=ssl.create_default_context().
    metadata: {cwe: CWE-295, imports: [ssl]}
    fix: $SERVER.starttls(context=ssl.create_default_context())
    patterns:
      - pattern: $SERVER.starttls()
      - pattern-regex: (?s)\A(?=.*?smtplib).*

  - id: ssh-host-key-unchecked
    languages: [python]
    severity: WARNING
    message: >-
      Unknown SSH host keys are accepted, so anyone on the path can pose as the server.
      Load the known hosts and reject the rest.
    metadata: {cwe: CWE-295, bandit: [B507]}
    pattern-either:
      - pattern: paramiko.AutoAddPolicy()
      - pattern: asyncssh.connect(..., known_hosts=None, ...)
      - pattern: $OPTIONS.hostkeys = None

  - id: jwt-signature-unchecked
    languages: [python]
    severity: WARNING
    message: >-
      The token's signature is not checked, so anyone can write its claims.
      Decode it with the key and a fixed list of algorithms.
    metadata: {cwe: CWE-347}
    patterns:
      - pattern-either:
          - pattern: '{..., "verify_signature": False, ...}'
          - pattern: dict(..., verify_signature=False, ...)
          - pattern: $OPTIONS["verify_signature"] = False
          - pattern: jwt.decode(..., verify=False, ...)
          - pattern: jwt.get_unverified_claims(...)
      - pattern-regex: (?s)\A(?=.*?(?:jwt|verify_signature)).*
      - pattern-not-regex: (?s)verify_signature(?=(?:(?!\bdef ).)*?["']kid["'])
      # Reading the issuer to choose a key is fine when the function goes on to verify.
      - pattern-not-regex: (?ms)^[^\n]*(?:verify_signature|get_unverified_claims)[^\n]*\n(?=(?:(?!\bdef |\bexcept\b|\belse\b|\breturn\b(?! jwt)|verify_signature).)*?jwt\.decode\((?:(?!verify_signature|\bdef ).)*?algorithms=)
      - *not-on-request

  - id: jwt-decoded-by-hand
    languages: [python]
    severity: WARNING
    message: >-
      A user or a right is read from a token whose signature is never checked, so anyone can write it.
      Decode the token with a JWT library, the key and a fixed list of algorithms.
    metadata: {cwe: CWE-347}
    patterns:
      - pattern: base64.urlsafe_b64decode(...)
      - pattern-regex: (?s)\bdef (?=(?:(?!\bdef ).)*?(?i:token|jwt)\.split\(["']\.["'])(?=(?:(?!\bdef ).)*?["'](?:sub|roles?|scopes?|user_id|is_admin)["'])(?!(?:(?!\bdef ).)*?(?:hmac|verif|sig|jwt\.decode)).*?(?=\bdef |\z)

  - id: jwt-algorithm-none
    languages: [python]
    severity: WARNING
    message: >-
      The token may be unsigned, or choose its own algorithm.
      Allow only the algorithm that you sign with.
    metadata: {cwe: CWE-347}
    patterns:
      - pattern-either:
          - pattern: $JWT.decode(..., algorithms=[..., "none", ...], ...)
          - patterns:
              - pattern: $JWT.decode(..., algorithms=$ALLOWED, ...)
              - pattern-either:
                  - pattern-inside: |
                      $ALLOWED = [..., "none", ...]
                      ...
                  - pattern-inside: |
                      $ALLOWED = (..., "none", ...)
                      ...
          - pattern: $JWT.encode(..., algorithm="none", ...)
          - pattern: $JWT.encode(..., algorithm=None, ...)
          - pattern: $JWT.decode(..., algorithms=[jwt.get_unverified_header(...)["alg"]], ...)
          - pattern: $JWT.decode(..., algorithms=[header["alg"]], ...)
          - patterns:
              - pattern: $JWT.decode(..., algorithms=[$CHOSEN], ...)
              - pattern-either:
                  - pattern-inside: |
                      $CHOSEN = $HEADER["alg"]
                      ...
                  - pattern-inside: |
                      $CHOSEN = $HEADER.get("alg", ...)
                      ...
              - pattern-regex: (?s)\A(?=.*?get_unverified_header).*
              - pattern-not-inside: |
                  if <... $CHOSEN not in $ALLOWED ...>: ...
                  ...
              - pattern-not-inside: |
                  if <... $CHOSEN in $ALLOWED ...>: ...
      - pattern-regex: (?s)\A(?=.*?jwt).*

  - id: jwt-expiry-unchecked
    languages: [python]
    severity: WARNING
    message: >-
      The token's expiry is not checked, so a stolen token works for ever.
      Leave verify_exp on.
    metadata: {cwe: CWE-613}
    fix: "True"
    patterns:
      - pattern: '$JWT.decode(..., options={..., "verify_exp": $FLAG, ...}, ...)'
      - pattern-not-regex: verify_signature
      - metavariable-regex: {metavariable: $FLAG, regex: ^False$}
      - focus-metavariable: $FLAG
