# Data from an HTTP request that reaches a dangerous call in the same function.
#
# The first rule defines what all of them share: the sources, the calls that pass taint on, and the
# guards. Any other function is taken to return clean data. That makes every sanitiser work, the
# project's own included, and keeps a row that was looked up by a request's id from being request data.
# Each list of sinks starts with words that the file must hold, so that semgrep can skip the rule.
rules:
  - id: request-sql-injection
    languages: [python]
    severity: ERROR
    message: >-
      Request data becomes part of an SQL statement.
      Pass it as a query parameter, and pick column names from a fixed list.
    metadata: {cwe: CWE-89, bandit: [B608, B610, B611]}
    mode: taint
    options: &options
      taint_assume_safe_functions: true
      taint_assume_safe_indexes: true
      taint_assume_safe_booleans: true
      taint_assume_safe_numbers: true
    pattern-sources: &request-or-its-path
      - &request
        patterns:
          - &serves-requests  # lets semgrep skip these rules for most files
            pattern-regex: (?s)\A(?=.*?(?:\breq(?:uest)?\.(?:GET|POST|FILES|COOKIES|META|args|form|query|path|match_info|get_|values|files|json|data|body|cookies|headers|rel_url|params|arguments|media|post|text|read|stream|referrer|view_args|url\.path)|\(\s*request, (?:file|path|name|username|page|host|query|term)|def (?:get|post)\(self, \w|(?:cleaned|validated)_data|websocket\.receive|@\w+\.\w+\(\s*""|@\w+\.\w+\(\s*["']/|QUERY_STRING|PATH_INFO|_URI["']|["']HTTP_|wsgi\.input|scope\[|FieldStorage|parse_qs|RequestHandler|self\.get_\w*(?:argument|cookie))).*
          - pattern-either:
              # Django, DRF, Flask, Starlette, aiohttp, Tornado, Bottle, Falcon. HTTP clients have a
              # `request` too, so the names that both use count only where a framework is named.
              - patterns:
                  - pattern: $REQUEST.$PART
                  - metavariable-regex:
                      metavariable: $REQUEST
                      regex: ^(?:\w+\.)?(?:request|req)$
                  - metavariable-regex:
                      metavariable: $PART
                      regex: ^(?:GET|POST|FILES|COOKIES|META|args|form|forms|query_params|path_params|match_info|get_json|get_data|get_param|values|files|json|data|body|cookies|headers|query|query_string|rel_url|params|arguments|media|post|text|read|stream|referrer|view_args)$
                  - pattern-regex: (?s)\A(?=.*?(?:(?:import|from) (?:flask|django|rest_framework|fastapi|starlette|aiohttp\.web|tornado|bottle|falcon|quart|sanic|werkzeug|pyramid|webob)|aiohttp import .*web|request\.(?:GET|POST|FILES|args\b|form\b|query_params|match_info|get_json))).*
              # Parameters of a routed function, unless the framework converts or supplies them.
              - patterns:
                  - patterns:
                      - pattern: |
                          @$APP.$ROUTE("$ADDRESS", ...)
                          def $VIEW(..., $PARAMETER, ...): ...
                      - metavariable-regex:
                          metavariable: $ROUTE
                          regex: ^(?:route|get|post|put|patch|delete|api_route|websocket)$
                      - metavariable-regex: {metavariable: $ADDRESS, regex: '^(?:/|$)'}
                      - focus-metavariable: $PARAMETER
                  - pattern-not-regex: \b(?:self|request|req|db|session|user|current_user)\b
                  - pattern-not-regex: (?s)<(?:int|float|uuid):(\w+)>.*?\bdef \w+\([^)]*?\K\b\1\b
                  - pattern-not-regex: (?s)<(?:int|float|uuid):(\w+)>(?![^\n]*<(?:int|float|uuid):).*?\bdef \w+\([^)]*?\K\b\1\b
                  - pattern-not-regex: '\b\w+(?=(?:: ?(?:[\w.| ]|\[[^\]]*\])+)? ?= ?(?:Depends|Security)\(|: [^\n:]*(?:Depends\(|Literal\[|pattern=))'
                  # An annotation that is not text, a mapping or a body model.
                  - pattern-not-regex: '\b\w+(?=: (?!(?:[\w.]+\[)*(?:str|bytes|dict|Any|UploadFile|HttpUrl|AnyUrl|[\w.]+(?:In|Request|Body|Payload|Create|Update|Input|Form|Schema|Params|Query))\b))'
              # A form checks that an address or a name is well formed, not where it leads.
              - patterns:
                  - pattern-either:
                      - pattern: $FORM.$DATA["$FIELD"]
                      - pattern: $FORM.$DATA.get("$FIELD", ...)
                  - metavariable-regex: {metavariable: $DATA, regex: '^(?:cleaned|validated)_data$'}
                  - metavariable-regex:
                      metavariable: $FIELD
                      regex: ^(?:\w+_)?(?:url|uri|link|next|host|path|filename|name|q|query|search|term|command|expression|text|message|comment)$
              # Tornado's accessors.
              - patterns:
                  - pattern: self.$GET(...)
                  - metavariable-regex:
                      metavariable: $GET
                      regex: ^get_(?:(?:query_|body_)?arguments?|cookie)$
                  - pattern-regex: (?s)\A(?=.*?(?:tornado|Handler\))).*
              # WSGI and CGI.
              - patterns:
                  - pattern-either:
                      - pattern: $ENVIRON["$KEY"]
                      - pattern: $ENVIRON.get("$KEY", ...)
                  - metavariable-regex:
                      metavariable: $KEY
                      regex: ^(?:QUERY_STRING|REQUEST_URI|RAW_URI|HTTP_(?:X_\w+|COOKIE|REFERER|USER_AGENT|ORIGIN|AUTHORIZATION)|wsgi\.input)$
              - pattern: scope["query_string"]
              - pattern: cgi.FieldStorage(...)
              - pattern: urllib.parse.parse_qs(...)
              - pattern: urllib.parse.parse_qsl(...)
              # http.server and socketserver.
              - patterns:
                  - pattern-either:
                      - pattern: self.headers
                      - pattern: self.rfile
                      - pattern: self.request.recv(...)
                  - &in-handler
                    pattern-regex: (?ms)^( *)class \w+\([\w., ]*(?:HTTP|Base|Stream|Datagram)RequestHandler\b.*?(?=\n\1\w|\z)
              - pattern: websocket.receive_text()
              - pattern: websocket.receive_json()
      # The request's own path. Redirecting to it is usual, so the redirect rule leaves it out.
      - patterns:
          - *serves-requests
          - pattern-either:
              - patterns:
                  - pattern-either:
                      - pattern: request.path
                      - pattern: request.path_info
                      - pattern: request.url.path
                  - pattern-regex: (?s)\A(?=.*?(?:import|from) (?:flask|django|fastapi|starlette|aiohttp|werkzeug)).*
              - pattern: $ENVIRON["PATH_INFO"]
              - pattern: $ENVIRON.get("PATH_INFO", ...)
              - patterns:
                  - pattern: scope["path"]
                  - pattern-regex: (?s)\A(?=.*?\breceive\b).*
              - patterns:
                  - pattern: self.path
                  - *in-handler
              # What Django and Tornado capture from the path. Their routes are declared elsewhere, so go by name.
              - patterns:
                  - pattern-either:
                      - pattern: |
                          def $VIEW(request, ..., $PARAMETER, ...): ...
                      - pattern: |
                          def get(self, ..., $PARAMETER, ...): ...
                      - pattern: |
                          def post(self, ..., $PARAMETER, ...): ...
                  - metavariable-regex:
                      metavariable: $PARAMETER
                      regex: ^(?:file_?name|file_?path|path|name|username|page|host|query|term)$
                  - pattern-regex: (?ms)^(?:async )?def [a-z]\w*\(\s*request\b(?:(?!\n\w).)*?(?:Response|render)\(.*?(?=\n[\w@]|\z)|^class \w+\([\w., ]*(?:View|web\.RequestHandler|\bRequestHandler|Resource)\).*?(?=\n\w|\z)
                  - focus-metavariable: $PARAMETER
    pattern-propagators: &propagators
      - by-side-effect: false
        from: $FROM
        to: $TO
        patterns:
          - pattern-either:
              - pattern: $TO(..., $FROM, ...)
              - pattern: $TO(..., $KEYWORD=$FROM, ...)
              - pattern: $TO(..., *$FROM, ...)
          - metavariable-regex:
              metavariable: $TO
              regex: (?s)^(?:.*\.)?(?:str|bytes|dict|list|tuple|next|iter|sorted|enumerate|format|format_map|substitute|join|joinpath|replace|dedent|(?:Pure)?(?:Posix)?Path|abspath|realpath|normpath|expanduser|fspath|dirname|split|splitext|unquote\w*|url(?:parse|split|join|unparse|unsplit)|URL|Request|parse_qsl?|SimpleCookie|loads?|safe_load|\w*b\d\ddecode|unhexlify|fromhex|decompress|BytesIO|StringIO|text|_?(?:build|make)_\w*(?:path|url|query|sql|command|cmd)|_?(?:parse|decode)_(?:query|params|body|form|json))$
      - by-side-effect: false
        from: $FROM
        to: $TO
        patterns:  # a method's result; each pattern inside the other, so that both match the same call
          - patterns: [{pattern: $TO(...)}, {pattern-inside: $FROM.$METHOD(...)}]
          - patterns: [{pattern: $FROM.$METHOD(...)}, {pattern-inside: $TO(...)}]
          - metavariable-regex:
              metavariable: $METHOD
              regex: ^(?:get(?:list|all|one|value|first|url)?|pop|[lr]?strip|lower|upper|title|r?split|splitlines|r?partition|replace|remove(?:prefix|suffix)|format|decode|encode|read(?:lines?)?|json|items|keys|values|copy|(?:to_)?dict|model_dump|resolve|absolute|expanduser|joinpath|with_suffix|as_posix)$
      - from: $FROM
        to: $TO
        pattern-either:
          - pattern: $TO.append($FROM)
          - pattern: $TO.extend($FROM)
    pattern-sanitizers: &guards-only
      # A value that was tested against a list, a pattern or a validator is clean from there on.
      - &guards
        by-side-effect: true
        patterns:
          - pattern-either: &tests
              - pattern: $VALUE in $ALLOWED
              - pattern: $VALUE not in $ALLOWED
              - patterns:
                  - pattern: $VALUE.$TEST()
                  - metavariable-regex:
                      metavariable: $TEST
                      regex: ^is(?:alnum|alpha|digit|decimal|numeric|identifier)$
              - patterns:
                  - pattern-either:
                      - pattern: $TEST(..., $VALUE, ...)
                      - pattern: $TEST(..., url=$VALUE, ...)
                  - metavariable-regex:  # Flask's usual allowed_file() looks only at the extension
                      metavariable: $TEST
                      regex: (?i)^(?!.*\b(?:check_(?:output|call)|safe_(?:load|substitute))$)(?:[\w.]*[._])?(?!allowed_file$)(?:fullmatch|match|is_(?:safe|valid|allowed|trusted|within|inside|public|local|internal|private|subpath)\w*|(?:validate|ensure|assert|require|reject|check|verify|allowed|valid|safe)_\w+|validate|url_has_allowed_host_and_scheme|compare_digest|UUID|ip_address)$
          - focus-metavariable: $VALUE
      # semgrep sees a path around the second half of `a or b`, so these guards go by position instead.
      - &joined-guards
        patterns:
          - pattern-inside:
              patterns:
                - pattern: |
                    if $CONDITION: ...
                    ...
                # The engine crashes on one that begins like `(a or b).c()`, whose first bracket it leaves out.
                - metavariable-regex: {metavariable: $CONDITION, regex: '(?s)(?=.*\s(?:or|and)\s)(?![(\s]*?\(?((?:[^()]++|\((?1)\))*+)\)[.\[(])'}
                - metavariable-pattern:
                    metavariable: $CONDITION
                    pattern-either:
                      - pattern-either: *tests
                      - pattern: '".." in $VALUE'
                      - pattern: $VALUE.is_relative_to(...)
                      - pattern: $ROOT not in $VALUE.parents
                      - pattern: os.path.commonpath([..., $VALUE, ...])
                      - pattern: $PARSE($VALUE).netloc
                      - pattern: $PARSE($VALUE).hostname
                      - patterns:
                          - pattern: $VALUE.startswith($PREFIX)
                          - metavariable-regex: {metavariable: $PREFIX, regex: '^(?!\(?.(?:https?:?/*|/)["''])'}
          - pattern: $VALUE
      - &converted
        pattern-either:
          - pattern: ("..." for $ITEM in $ITEMS)
          - pattern: '["..." for $ITEM in $ITEMS]'
          - pattern: $ARGUMENTS.get(..., type=int, ...)
          - pattern: $ARGUMENTS.get(..., type=float, ...)
          # semgrep keeps a variable's old taint when the new value ends in one of the methods above.
          - patterns:
              - pattern: $TABLE.get($KEY, ...)
              - pattern-inside: $KEY = $TABLE.get($KEY, ...)
          - patterns:
              - pattern: $CLEAN(...).$METHOD(...)
              - metavariable-regex:
                  metavariable: $CLEAN
                  regex: (?i)^[\w.]*(?:basename|secure|escape|\bquote|saniti[sz]e|clean|safe_(?!load)|slugify|\bsub$)
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:execute|exec_driver_sql|\.(?:raw|fetch\w*|text|extra)\(|read_sql|sqlalchemy|RawSQL)).*
          - pattern-either:
              - patterns:
                  - pattern: $DB.$RUN($SQL, ...)
                  - metavariable-regex:
                      metavariable: $RUN
                      regex: ^(?:execute|executemany|executescript|exec_driver_sql|execute_sql|raw|fetch|fetchrow|fetchval|fetch_all|fetch_one|read_sql|read_sql_query)$
                  # A statement object binds its values; a bare .fetch(url) is no SQL.
                  - metavariable-regex: {metavariable: $SQL, regex: '^(?!(?:select|insert|update|delete)\(|\w*(?:url|request)$)'}
                  - metavariable-regex: {metavariable: $DB, regex: '(?is)^(?!.*http)'}
              - pattern: sqlalchemy.text($SQL)
              - pattern: sqlalchemy.sql.text($SQL)
              - pattern: sqlalchemy.literal_column($SQL, ...)
              - pattern: db.text($SQL)
              - pattern: RawSQL($SQL, ...)
              - pattern: $QUERYSET.extra(..., where=$SQL, ...)
              - pattern: $QUERYSET.extra(..., select=$SQL, ...)
          - focus-metavariable: $SQL

  - id: request-command-injection
    languages: [python]
    severity: ERROR
    message: >-
      Request data chooses a program or becomes part of a shell command.
      Run a fixed program with a list of arguments and no shell.
    metadata: {cwe: CWE-78, bandit: [B601, B602, B603, B604, B605, B606]}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers:
      - *guards
      - *joined-guards
      - *converted
      # Arguments after a fixed program that is not a shell or an interpreter.
      - patterns:
          - pattern-either:
              - pattern: "[$PROGRAM, ...]"
              - pattern: "[$PROGRAM, ...] + $MORE"
          - metavariable-regex:
              metavariable: $PROGRAM
              regex: ^(?:["'](?!(?:\S*/)?(?:sh|bash|zsh|cmd|powershell|ssh)["'])|[A-Z_]+$|sys\.executable|(?:self|settings)\.)
          - pattern-not-inside: '"...".join(...)'
      - patterns:
          - pattern: $ARGUMENTS.$ADD(...)
          - metavariable-regex: {metavariable: $ADD, regex: '^(?:append|extend)$'}
      - patterns:
          - pattern: $ARGUMENTS += [...]
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:subprocess|system|popen|\bexec[lv_]|startfile)).*
          - pattern-either:
              - patterns:
                  - pattern: subprocess.$RUN($COMMAND, ...)
                  - metavariable-regex:
                      metavariable: $RUN
                      regex: ^(?:run|call|check_call|check_output|Popen|getoutput|getstatusoutput)$
              - patterns:
                  - pattern: os.$RUN($COMMAND, ...)
                  - metavariable-regex: {metavariable: $RUN, regex: "^(?:system|popen|exec[lv]p?e?|startfile)$"}
              - pattern: asyncio.create_subprocess_shell($COMMAND, ...)
              - pattern: asyncio.create_subprocess_exec($COMMAND, ...)
              - pattern: pexpect.$RUN($COMMAND, ...)
              - pattern: $SSH.exec_command($COMMAND, ...)
          - focus-metavariable: $COMMAND

  - id: request-code-injection
    languages: [python]
    severity: ERROR
    message: >-
      Request data is run as Python code.
      Parse it with json.loads() or ast.literal_eval(), or look the action up in a fixed table.
    metadata: {cwe: CWE-94, bandit: [B102, B307]}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:\b(?:eval|exec|sympify|run_path|runsource)\b|(?<!re\.)\bcompile\(|(?:df|frame)\.query\()).*
          - pattern-either:
              - pattern: eval($CODE, ...)
              - pattern: exec($CODE, ...)
              - pattern: compile($CODE, $NAME, $MODE, ...)
              - pattern: builtins.eval($CODE, ...)
              - pattern: builtins.exec($CODE, ...)
              - pattern: pandas.eval($CODE, ...)
              - patterns:
                  - pattern: $FRAME.$RUN($CODE, ...)
                  - metavariable-regex: {metavariable: $FRAME, regex: '^(?:\w+[._])*(?:df|frame|dataframe)$'}
                  - metavariable-regex: {metavariable: $RUN, regex: '^(?:query|eval)$'}
              - pattern: sympy.sympify($CODE, ...)
              - pattern: runpy.run_path($CODE, ...)
              - pattern: $CONSOLE.runsource($CODE, ...)
          - focus-metavariable: $CODE

  - id: request-chooses-code
    languages: [python]
    severity: WARNING
    message: >-
      Request data names the module or function to run.
      Look the name up in a fixed table.
    metadata: {cwe: CWE-470}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers:
      - *guards
      - *joined-guards
      - *converted
      # A fixed prefix, as in f"do_{action}", limits the choice.
      - pattern-regex: \bf["']\w+[._]\{.*|["']\w+[._]["'] \+.*
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:import_module|__import__|locate|import_string|globals\(\)|getattr\([^\n]*\)\()).*
          - pattern-either:
              - pattern: importlib.import_module($NAME, ...)
              - pattern: __import__($NAME, ...)
              - pattern: pydoc.locate($NAME, ...)
              - pattern: import_string($NAME, ...)
              - pattern: globals()[$NAME]
              - pattern: getattr($OBJECT, $NAME)(...)
          - focus-metavariable: $NAME

  - id: request-template-injection
    languages: [python]
    severity: ERROR
    message: >-
      Request data becomes the source of a template, which can run code.
      Keep the template fixed and pass the data as a variable.
    metadata: {cwe: CWE-1336, bandit: [B702]}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:render_template_string|\bTemplate\b|from_string)).*
          - pattern-either:
              - pattern: flask.render_template_string($SOURCE, ...)
              - pattern: jinja2.Template($SOURCE, ...)
              - pattern: django.template.Template($SOURCE, ...)
              - pattern: mako.template.Template($SOURCE, ...)
              - pattern: tornado.template.Template($SOURCE, ...)
              - patterns:
                  - pattern: $ENVIRONMENT.from_string($SOURCE, ...)
                  - metavariable-regex:
                      metavariable: $ENVIRONMENT
                      regex: (?i)^(?!.*sandbox).*(?:env|engine|jinja)
          - focus-metavariable: $SOURCE

  - id: request-path-traversal
    languages: [python]
    severity: WARNING
    message: >-
      Request data chooses a file path, so it can reach files outside the intended folder.
      Resolve the path and check it with is_relative_to(), or keep only its base name.
    metadata: {cwe: CWE-22}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers:
      - *guards
      - *joined-guards
      - *converted
      - pattern-either:
          - patterns: [{pattern: $PATH.name}, {pattern-not: self.name}]
          - pattern: $PATH.stem
          - pattern: $PATH.suffix
          - pattern: os.path.splitext(...)[1]
          - pattern: os.path.split(...)[1]
          - pattern: $PATH.split("/")[-1]
          - pattern: $PATH.rsplit("/", 1)[-1]
      - {exact: true, pattern: io.BytesIO(...)}
      - by-side-effect: true
        patterns:
          - pattern-either:
              - pattern: '".." in $PATH'
              - pattern: '".." not in $PATH'
              - pattern: '".." in $PATH.parts'
              - pattern: '".." in $PATH.split(...)'
              - pattern: '".." in $WRAP($PATH).parts'
              - pattern: '"/" in $PATH'
              - pattern: os.sep in $PATH
              - pattern: os.path.basename($PATH) != $PATH
              - pattern: $WRAP($PATH).name != $PATH
              # A prefix test means something only once the path is normalised.
              - patterns:
                  - pattern-either:
                      - pattern: $PATH.$TEST(...)
                      - pattern: $WRAP($PATH).$TEST(...)
                      - pattern: $PATH.resolve().$TEST(...)
                  - metavariable-regex:
                      metavariable: $TEST
                      regex: ^(?:startswith|is_relative_to|relative_to)$
                  - &normalises
                    pattern-regex: (?ms)^[^\n]*(?:resolve|realpath|abspath|normpath)\(.*?(?=^ *(?:async )?def |\z)
              - patterns:
                  - pattern-either:
                      - pattern: os.path.commonpath([..., $PATH, ...])
                      - pattern: os.path.commonpath((..., $PATH, ...))
                      - pattern: os.path.commonpath([..., $WRAP($PATH), ...])
                      - pattern: os.path.dirname($PATH) != $ROOT
                      - pattern: $PATH.parent != $ROOT
                      - pattern: $ROOT not in $PATH.parents
                      - pattern: $ROOT in $PATH.parents
                      - pattern: $ROOT not in $PATH.resolve().parents
                  - *normalises
          - focus-metavariable: $PATH
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:\bopen\b|\bos\.[a-z]+\(|from os import|import os as|shutil|(?:read|write)_(?:text|bytes)|\.(?:unlink|rmdir|mkdir|iterdir|touch|save)\(|send_file|send_from_directory|FileResponse)).*
          - pattern-either:
              - pattern: open($PATH, ...)
              - pattern: open(..., file=$PATH, ...)
              - patterns:
                  - pattern: $MODULE.open($PATH, ...)
                  - metavariable-regex:
                      metavariable: $MODULE
                      regex: ^(?:io|os|codecs|gzip|bz2|lzma|tarfile|aiofiles|anyio)$
              - patterns:
                  - pattern: os.$ACT(..., $PATH, ...)
                  - metavariable-regex:
                      metavariable: $ACT
                      regex: ^(?:remove|unlink|rmdir|removedirs|rename|replace|mkdir|makedirs|listdir|scandir|walk|chmod|link|symlink)$
              - patterns:
                  - pattern: shutil.$ACT(..., $PATH, ...)
                  - metavariable-regex:
                      metavariable: $ACT
                      regex: ^(?:copy|copy2|copyfile|copytree|move|rmtree|make_archive)$
              - patterns:
                  - pattern: $PATH.$ACT(...)
                  - metavariable-regex:
                      metavariable: $ACT
                      regex: ^(?:read_text|read_bytes|write_text|write_bytes|unlink|rmdir|mkdir|iterdir|touch)$
              - patterns:
                  - pattern: $PATH.open(...)
                  - metavariable-regex:
                      metavariable: $PATH
                      regex: (?i)^(?!.*(?:upload|request)).*(?:path|target|dest|/)
              - patterns:
                  - pattern: $SEND($PATH, ...)
                  - metavariable-regex:
                      metavariable: $SEND
                      regex: ^(?:\w+\.)*(?:send_file|send_from_directory|FileResponse)$
              - patterns:
                  - pattern: $PATH.open("$MODE", ...)
                  - metavariable-regex: {metavariable: $MODE, regex: '^[rwax][bt+]*$'}
              - pattern: FileResponse(..., path=$PATH, ...)
              - patterns:
                  - pattern: $UPLOAD.save($PATH)
                  - metavariable-regex:
                      metavariable: $PATH
                      regex: (?i).*(?:path|dest|target|filename|/)
          # Of two sinks, one inside the other, semgrep looks only at the outer: FileResponse(open(path)).
          - metavariable-regex: {metavariable: $PATH, regex: '(?s)^(?!.*\b(?:open|read_text|read_bytes)\()'}
          - focus-metavariable: $PATH

  - id: request-ssrf
    languages: [python]
    severity: WARNING
    message: >-
      Request data chooses the host that the server connects to, which can be an internal one.
      Check the host against a fixed list, or put the data only in the path or query.
    metadata: {cwe: CWE-918, bandit: [B310]}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers:
      - *guards
      - *joined-guards
      - *converted
      # The host is fixed when the text starts with one, with a path, or with a configured base.
      - &fixed-start
        pattern-either:
          - pattern-regex: \bf["'](?:\w+://[^/{"']+[/?]|/[^/{"'\\]|\{[\w.]*(?:[A-Z]{3}|base|root|endpoint|api|url_for|reverse)[^}]*\}(?!:)).*
          - patterns:
              - pattern-either:
                  - pattern: $START + $REST
                  - pattern: $START % $REST
                  - pattern: $START.format(...)
              - metavariable-regex:
                  metavariable: $START
                  regex: ^(?:["'](?:\w+://[^/{%"']+[/?]|/[^/{%"'\\])|[\w.]*(?:[A-Z]{3}\w*(?![\w.])|base|root|endpoint|api|url_for|reverse))
          - patterns:
              - pattern: $FORMAT.format($START, ...)
              - metavariable-regex: {metavariable: $START, regex: '^[\w.]*(?:[A-Z]{3}\w*$|base)'}
      - &in-the-query
        pattern-either:
          - pattern-regex: '[?&](?:\w+=)?\K\{[^}\n]*\}'
          - patterns:
              - pattern: $START + $REST
              - metavariable-regex: {metavariable: $START, regex: '(?s).*[?&](?:\w+=)?["'']$'}
              - focus-metavariable: $REST
      - &host-checked
        by-side-effect: true
        patterns:
          - pattern-either:
              - patterns:
                  - pattern: $PARSE($URL)
                  - metavariable-regex: {metavariable: $PARSE, regex: '^(?:\w+\.)*(?:urlparse|urlsplit|url_parse|URL)$'}
                  - pattern-regex: (?ms)^(?=(?:(?!\bdef ).)*?(?:\b(?:if|assert|or|and|in) [^\n]*\.(?:hostname|netloc|host)\b|\.(?:hostname|netloc|host)\b[^\n]*\n\s*if ))[^\n]*(?:urlparse|urlsplit|url_parse|URL)\([^\n]*
                  # Refusing a few names leaves every other way to write an inner address.
                  - pattern-not-regex: (?ms)^(?=(?:(?!\bdef ).)*?\bif [^\n]*(?<!not) (?:==|in) [^\n]*(?:localhost|127\.0\.0\.1|169\.254|(?i:blocked|blocklist|deny|denied|blacklist)))(?!(?:(?!\bdef ).)*?(?:ip_address|host\w*\)? (?:not in|!=)|netloc (?:not in|!=)|endswith))[^\n]*(?:urlparse|urlsplit)\([^\n]*
              - patterns:
                  - pattern: $URL.startswith($PREFIX)
                  - metavariable-regex:  # a scheme alone, or one slash, still allows any host
                      metavariable: $PREFIX
                      regex: ^(?!\(?["'](?:https?:?/*|/)["'](?:, ["']https?:?/*["'])?\)?$)
          - focus-metavariable: $URL
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:\brequests\b|httpx|aiohttp|urllib3|url(?:open|retrieve)|[oO]pener|(?i:http_?(?:client|session))|http\.\w+\(|\.(?:request|stream|connect)\(|Client\(|Connection|_connection|ServerProxy|FTP|SMTP)).*
          - pattern-either:
              - patterns:
                  - pattern-either:
                      - pattern: $CLIENT.$METHOD($URL, ...)
                      - pattern: $CLIENT.$METHOD(..., url=$URL, ...)
                  - metavariable-regex:
                      metavariable: $METHOD
                      regex: ^(?:get|post|put|patch|delete|head|options|open|fetch|ws_connect)$
                  - pattern-either:
                      - pattern: requests.$METHOD(...)
                      - pattern: httpx.$METHOD(...)
                      - patterns:
                          - pattern: $CLIENT.$METHOD(...)
                          - metavariable-regex:
                              metavariable: $CLIENT
                              regex: (?s)^(?:.*(?:requests\.[sS]ession|httpx\.\w*Client|ClientSession|HTTPClient|build_opener|OpenerDirector)\(.*|(?i:[\w.]*(?:opener|http|http_?client|http_?session)))$
                      - patterns:
                          - pattern-either:
                              - pattern-inside: |
                                  $CLIENT = $MAKE(...)
                                  ...
                              - pattern-inside: |
                                  with $MAKE(...) as $CLIENT: ...
                          - metavariable-regex:
                              metavariable: $MAKE
                              regex: ^(?:requests\.[sS]ession|httpx\.Client|(?:\w+\.)*(?:AsyncClient|ClientSession|\w*HTTPClient|build_opener))$
              - patterns:
                  - pattern: $CLIENT.$METHOD($VERB, $URL, ...)
                  - metavariable-regex:
                      metavariable: $METHOD
                      regex: ^(?:request|stream)$
                  - metavariable-regex: {metavariable: $CLIENT, regex: "(?i)^(?!.*conn)"}
              - patterns:
                  - pattern: $OPEN($URL, ...)
                  - metavariable-regex:
                      metavariable: $OPEN
                      regex: ^(?:\w+\.)*(?:urlopen|urlretrieve|HTTPS?Connection(?:Pool)?|create_connection|open_connection|ServerProxy|FTP|SMTP)$
              - pattern: $SOCKET.connect(($URL, $PORT))
          - focus-metavariable: $URL

  - id: request-open-redirect
    languages: [python]
    severity: WARNING
    message: >-
      Request data chooses where the user is redirected, which can be another site.
      Check that the target is a local path or on a fixed list of hosts.
    metadata: {cwe: CWE-601}
    mode: taint
    options: *options
    pattern-sources: [*request]
    pattern-propagators: *propagators
    pattern-sanitizers:
      - *guards
      - *joined-guards
      - *converted
      - *fixed-start
      - *in-the-query
      - *host-checked
      - pattern-either:
          - pattern: request.path + $QUERY
          - pattern-regex: \bf["']\{request\.(?:path|url).*
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:(?i:redirect)|HTTP(?:Found|SeeOther|Moved)|Location)).*
          - pattern-either:
              - patterns:
                  - pattern-either:
                      - pattern: $REDIRECT($URL, ...)
                      - pattern: $REDIRECT(..., url=$URL, ...)
                      - pattern: $REDIRECT(..., location=$URL, ...)
                  - metavariable-regex:
                      metavariable: $REDIRECT
                      regex: ^(?:\w+\.)*(?:redirect|HttpResponse(?:Permanent)?Redirect|RedirectResponse|HTTP(?:Found|SeeOther|MovedPermanently|TemporaryRedirect))$
              - pattern: $HANDLER.$SET("Location", $URL)
              - pattern: '("Location", $URL)'
              - pattern: $HEADERS["Location"] = $URL
              - pattern: '{..., "Location": $URL, ...}'
          - focus-metavariable: $URL

  - id: request-xss
    languages: [python]
    severity: WARNING
    message: >-
      Request data goes into an HTML response unescaped.
      Escape it with html.escape(), or render it through a template that escapes.
    metadata: {cwe: CWE-79, bandit: [B308, B703, B704]}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:Markup|mark_safe|SafeString|Response|make_response|text/html|flask|<[/a-z])).*
          - pattern-either:
              - patterns:
                  - pattern: $TRUST($DATA, ...)
                  - metavariable-regex:
                      metavariable: $TRUST
                      regex: ^(?:\w+\.)*(?:Markup|mark_safe|SafeString)$
              # Text that is built around a tag.
              - patterns:
                  - pattern: f"...{$DATA}..."
                  - pattern-regex: (?s)\bf("""|''')(?:(?!\1).)*?</\w+>.*?\1|\bf["'][^\n]*<(?:/\w+>|(?:a|img|input|div|p|h\d|br|li|meta|form)\b)[^\n]*
              - patterns:
                  - pattern-either:
                      - pattern: $TEXT + $DATA
                      - pattern: $TEXT % $DATA
                      - pattern: $TEXT.format(..., $DATA, ...)
                      - pattern: $TEXT.format(..., $KEYWORD=$DATA, ...)
                  - metavariable-regex:
                      metavariable: $TEXT
                      regex: (?s)^b?["'].*<(?:/\w+>|(?:a|b|img|input|div|span|p|h\d|br|li|td|html|body|title|script)\b)
              # Responses that are HTML unless told otherwise. One with a tag in it is reported above.
              - patterns:
                  - pattern-either:
                      - patterns:
                          - pattern: $RESPONSE($DATA)
                          - metavariable-regex:
                              metavariable: $RESPONSE
                              regex: ^(?:\w+\.)*(?:HttpResponse(?:BadRequest|NotFound|Forbidden|ServerError)?|HTMLResponse|make_response)$
                      - pattern: HTMLResponse(..., content=$DATA, ...)
                      - pattern: flask.Response($DATA)
                      - patterns:
                          - pattern: $RESPONSE($DATA, ..., $KEYWORD="$TYPE", ...)
                          - metavariable-regex: {metavariable: $TYPE, regex: ^text/html}
                      - patterns:
                          - pattern: return $DATA
                          - pattern-inside: |
                              @$APP.$ROUTE(..., response_class=HTMLResponse, ...)
                              def $VIEW(...): ...
                      - patterns:
                          - pattern: return $DATA
                          - pattern-inside: |
                              @$APP.$ROUTE(...)
                              def $VIEW(...): ...
                          - pattern-regex: (?s)\A(?=.*?(?:import|from) flask\b).*
                  - metavariable-regex:
                      metavariable: $DATA
                      regex: '(?s)^(?!.*<\w)(?:f["'']|["''].*["''](?: [+%] |\.format\()|request\.(?:args|form|GET|POST)(?:\[|\.get\())'
          - focus-metavariable: $DATA

  - id: request-xxe
    languages: [python]
    severity: WARNING
    message: >-
      Request data is parsed as XML by a parser that may expand entities.
      Use defusedxml, or an lxml parser with resolve_entities=False.
    metadata: {cwe: CWE-611, bandit: [B313, B314, B317, B318, B319]}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:xml)).*
          - pattern-either:
              - pattern: lxml.etree.fromstring($XML)
              - pattern: lxml.etree.XML($XML)
              - pattern: lxml.etree.parse($XML)
              - pattern: lxml.objectify.fromstring($XML)
              - pattern: xml.sax.parseString($XML, ...)
              - pattern: xml.dom.minidom.parseString($XML, ...)
              - pattern: xml.dom.pulldom.parseString($XML, ...)
              - pattern: xml.etree.ElementTree.fromstring($XML)
          - focus-metavariable: $XML

  - id: request-deserialization
    languages: [python]
    severity: ERROR
    message: >-
      Request data is loaded by a deserialiser that can run code.
      Use JSON, or yaml.safe_load().
    metadata: {cwe: CWE-502, bandit: [B301, B302, B506, B614]}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:[pP]ickle|dill|marshal|joblib|shelve|torch|unsafe_load)).*
          - pattern-either:
              - patterns:
                  - pattern: $MODULE.$LOAD($DATA, ...)
                  - metavariable-regex:
                      metavariable: $MODULE
                      regex: ^(?:_?pickle|cPickle|cloudpickle|dill|marshal|joblib|jsonpickle|shelve)$
                  - metavariable-regex: {metavariable: $LOAD, regex: '^(?:loads?|decode|open|Unpickler)$'}
              - pattern: pickle.loads($DATA, ...)
              - pattern: pandas.read_pickle($DATA, ...)
              - pattern: torch.load($DATA)
              - pattern: yaml.unsafe_load($DATA)
          - focus-metavariable: $DATA

  - id: request-header-injection
    languages: [python]
    severity: WARNING
    message: >-
      Request data is written to a response header by a server that allows line breaks in it.
      Quote the value with urllib.parse.quote(), or reject line breaks.
    metadata: {cwe: CWE-113}
    mode: taint
    options: *options
    pattern-sources:  # only decoded data can hold a line break
      - pattern: urllib.parse.parse_qs(...)
      - pattern: urllib.parse.parse_qsl(...)
      - pattern: urllib.parse.unquote(...)
      - pattern: cgi.FieldStorage(...)
    pattern-propagators: *propagators
    pattern-sanitizers:
      - *guards
      - *joined-guards
      - pattern: $VALUE.replace("\n", ...)
    pattern-sinks:
      - patterns:
          - pattern-either:
              - patterns:
                  - pattern: self.send_header($NAME, $VALUE)
                  - metavariable-regex:
                      metavariable: $NAME
                      regex: (?i)^(?!.(?:location|access-control-allow-origin).$)
              - pattern: start_response($STATUS, [..., ($NAME, $VALUE), ...])
          - pattern-not: start_response($STATUS, [..., ("Location", $VALUE), ...])
          - focus-metavariable: $VALUE

  - id: request-origin-reflected
    languages: [python]
    severity: WARNING
    message: >-
      The request's origin is echoed as the allowed one, so any site can read the response.
      Check the origin against a fixed list first.
    metadata: {cwe: CWE-942}
    mode: taint
    options: *options
    pattern-sources: [*request]
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:Access-Control-Allow-Origin)).*
          - pattern-either:
              - pattern: $HEADERS["Access-Control-Allow-Origin"] = $ORIGIN
              - pattern: $HEADERS.$SET("Access-Control-Allow-Origin", $ORIGIN)
              - pattern: '("Access-Control-Allow-Origin", $ORIGIN)'
              - pattern: '{..., "Access-Control-Allow-Origin": $ORIGIN, ...}'
          - focus-metavariable: $ORIGIN

  - id: request-regex-injection
    languages: [python]
    severity: WARNING
    message: >-
      Request data is used as a regular expression, which can be made to run for hours.
      Pass it through re.escape().
    metadata: {cwe: CWE-1333}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: [*converted]
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:\bre\.\w+\(\s*(?!r?["\x27][^\n]*["\x27][,)])|from re import|import re as)).*
          - pattern-either:
              - patterns:
                  - pattern: re.$USE($PATTERN, ...)
                  - metavariable-regex:
                      metavariable: $USE
                      regex: ^(?:compile|search|match|fullmatch|findall|finditer|sub|subn|split)$
          - focus-metavariable: $PATTERN

  - id: request-ldap-injection
    languages: [python]
    severity: WARNING
    message: >-
      Request data becomes part of an LDAP filter.
      Escape it with escape_filter_chars().
    metadata: {cwe: CWE-90}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-either:
              - patterns:
                  - pattern: $LDAP.$SEARCH($BASE, $SCOPE, $FILTER, ...)
                  - metavariable-regex:
                      metavariable: $SEARCH
                      regex: ^search_(?:s|st|ext|ext_s)$
              - pattern: $LDAP.search(..., search_filter=$FILTER, ...)
              - patterns:
                  - pattern: $LDAP.search($BASE, $FILTER, ...)
                  - metavariable-regex:
                      metavariable: $LDAP
                      regex: (?i).*(?:conn|ldap)
          - pattern-regex: (?s)\A(?=.*?ldap).*
          - focus-metavariable: $FILTER

  - id: request-xpath-injection
    languages: [python]
    severity: WARNING
    message: >-
      Request data becomes part of an XPath expression.
      Pass it as an XPath variable.
    metadata: {cwe: CWE-643}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:xpath|XPath|\[@?\w+ ?=)).*
          - pattern-either:
              - pattern: $TREE.xpath($QUERY, ...)
              - pattern: lxml.etree.XPath($QUERY, ...)
              - patterns:
                  - pattern: $TREE.$FIND($QUERY)
                  - metavariable-regex:
                      metavariable: $FIND
                      regex: ^(?:find|findall|findtext|iterfind)$
                  - metavariable-regex: {metavariable: $QUERY, regex: '.*\[@?\w+ ?='}
          - focus-metavariable: $QUERY

  - id: request-nosql-injection
    languages: [python]
    severity: WARNING
    message: >-
      Request data is used as a MongoDB filter or script, so it can carry operators.
      Build the filter yourself from values converted with str().
    metadata: {cwe: CWE-943}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers:
      - *guards
      - *joined-guards
      - *converted
      - patterns:
          - pattern: "{..., $FIELD: $VALUE, ...}"
          - pattern-not-regex: \$where
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?i:mongo|motor|find_one|\$where)).*
          - pattern-either:
              - patterns:
                  - pattern: '{..., $OPERATOR: $FILTER, ...}'
                  - metavariable-regex:
                      metavariable: $OPERATOR
                      regex: ^.\$where.$
              - patterns:
                  - pattern: $COLLECTION.$FIND($FILTER, ...)
                  - metavariable-regex:
                      metavariable: $FIND
                      regex: ^(?:find|find_one|find_one_and_\w+|(?:delete|update)_(?:one|many)|count_documents)$
                  - metavariable-regex: {metavariable: $FILTER, regex: '^(?!\{)'}
          - focus-metavariable: $FILTER

  - id: request-format-string
    languages: [python]
    severity: WARNING
    message: >-
      Request data is used as a format string, which can read any attribute of the arguments.
      Use string.Template, or keep the format fixed.
    metadata: {cwe: CWE-134}
    mode: taint
    options: *options
    pattern-sources: *request-or-its-path
    pattern-propagators: *propagators
    pattern-sanitizers: *guards-only
    pattern-sinks:
      - patterns:
          - pattern-regex: (?s)\A(?=.*?(?:[\w\])]\.format(?:_map)?\()).*
          - pattern-either:
              - pattern: $FORMAT.format($FIRST, ...)
              - pattern: $FORMAT.format(..., $KEYWORD=$VALUE, ...)
              - pattern: $FORMAT.format_map(...)
          - focus-metavariable: $FORMAT
