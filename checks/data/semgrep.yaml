# Gauntlet's own rules, so that semgrep needs no network. A message never quotes the code, which may hold a secret.
rules:
  - id: python-sql-from-text
    languages: [python]
    severity: ERROR
    message: SQL is built from text. Pass the values as parameters.
    mode: taint
    pattern-sources:
      - pattern: f"...{$VALUE}..."
      - pattern: '"..." % $VALUE'
      - pattern: '"...".format(...)'
      - patterns:
          - pattern: '"..." + $VALUE'
          - pattern-not: '"..." + "..."'
    pattern-sinks:
      - patterns:
          - pattern: $DATABASE.$RUN($SQL, ...)
          - metavariable-regex: {metavariable: $RUN, regex: ^execute(many|script)?$}
          - focus-metavariable: $SQL

  - id: python-shell-from-text
    languages: [python]
    severity: ERROR
    message: A shell runs text that is not a constant. Pass a list of arguments, with no shell.
    patterns:
      - pattern-either:
          - pattern: subprocess.$RUN(..., shell=True, ...)
          - pattern: os.system(...)
          - pattern: os.popen(...)
      - pattern-not: $ANY("...", ...)

  - id: python-unsafe-load
    languages: [python]
    severity: WARNING
    message: Loading or evaluating this data can run code. Use a parser that cannot, unless the data is trusted.
    patterns:
      - pattern-either:
          - pattern: pickle.load(...)
          - pattern: pickle.loads(...)
          - pattern: yaml.unsafe_load(...)
          - pattern: eval(...)
          - pattern: exec(...)
      - pattern-not: $ANY("...")

  - id: python-tls-unchecked
    languages: [python]
    severity: ERROR
    message: The server's certificate is not checked.
    pattern-either:
      - pattern: requests.$CALL(..., verify=False, ...)
      - pattern: httpx.$CALL(..., verify=False, ...)
      - pattern: ssl._create_unverified_context(...)

  - id: script-sql-from-text
    languages: [javascript, typescript]
    severity: ERROR
    message: SQL is built from text. Pass the values as parameters.
    patterns:
      - pattern-either:
          - pattern: $DATABASE.$RUN(`...${$VALUE}...`, ...)
          - pattern: $DATABASE.$RUN("..." + $VALUE, ...)
          - pattern: $DATABASE.$RUN("..." + $VALUE + $MORE, ...)
      - metavariable-regex: {metavariable: $RUN, regex: ^(query|execute|prepare|raw)$}

  - id: script-shell-from-text
    languages: [javascript, typescript]
    severity: ERROR
    message: A shell runs a command built from text. Use execFile or spawn with a list of arguments.
    patterns:
      - pattern-either:
          - pattern: $RUN(`...${$VALUE}...`, ...)
          - pattern: $RUN("..." + $VALUE, ...)
      - metavariable-regex: {metavariable: $RUN, regex: '^((cp|child_?[pP]rocess)\.)?exec(Sync)?$'}

  - id: script-markup-from-text
    languages: [javascript, typescript]
    severity: WARNING
    message: Text that is not a constant becomes HTML or code. Use textContent, or escape it.
    patterns:
      - pattern-either:
          - pattern: $ELEMENT.innerHTML = $TEXT
          - pattern: eval($TEXT)
      - pattern-not: $ELEMENT.innerHTML = "..."
      - pattern-not: eval("...")

  - id: script-tls-unchecked
    languages: [javascript, typescript]
    severity: ERROR
    message: The server's certificate is not checked.
    pattern: "({..., rejectUnauthorized: false, ...})"
