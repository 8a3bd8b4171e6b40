# What Kingfisher's own rules miss. checks/scanners/secrets/filters.py then drops placeholders and ordinary words.
# In (?x), `#` and spaces are special even inside brackets, so they are written \x23 and \x20.
# A mistake here finds less and raises nothing: give every rule a case in tests/checks/scanners/test_secrets.py.
rules:
  - id: gauntlet.assigned-secret
    name: A secret's name given a quoted value, by assignment, after a type, as `value`, or as the next argument
    confidence: medium
    pattern: |
      (?xi)
      (?: secret | token | passw(?:or)?d | passphrase | _pass | pwd | credential | (?-i: _KEY )
        | (?: api | access | private | signing | encryption | auth | master | account ) [_-]? key )
      [a-z0-9_-]{0,20}
      (?: \\?["'] \]? )?
      (?: [\x20\t]{0,40} (?: := | => | [:=] | \|\| | \?\? )
        | (?: : \x20? [\w&'|\[\]\x20]{3,16} | \x20 string \x20 ) =
        | ,? \s{1,24} \\?["']? value \\?["']? [:=]
        | \\?["'] \x20? , )
      \s{0,12} (?: (?: SecretStr | \[\]byte | String::from | Buffer\.from )? \( \s{0,12} )? [bfr]? \\? ["'`]
      ( [^\s"'`\\]{10,} )
      \\? ["'`]

  - id: gauntlet.assigned-secret.2
    name: A C macro with a secret's name
    confidence: medium
    pattern: |
      (?x) \x23define [\x20\t]{1,8} \w{0,40} (?: SECRET | TOKEN | PASSW(?:OR)?D | _PASS | _KEY ) \w{0,20} [\x20\t]{1,40}
      " ( [^\s"\\]{10,} ) "

  - id: gauntlet.configured-secret
    name: A secret's name given a bare value, as in .env, YAML, XML or a URL's query
    confidence: medium
    pattern: |
      (?xi)
      (?: secret | token | passw(?:or)?d | passphrase | _pass | pwd | credential | (?-i: _KEY )
        | (?: api | access | private | signing | encryption | auth | master | account ) [_-]? key )
      [a-z0-9_-]{0,20} (?: [\x20\t]{0,40} [:=>] | \s{1,24} value: ) [\x20\t]{0,8}
      ( [a-z0-9/+_~!@%^*$\x23-] [a-z0-9/+_.~!@%^*$\x23-]{11,} ={0,2} )
      (?: [\s"'`;&<\\] | $ )

  - id: gauntlet.configured-secret.2
    name: A variable whose bare value runs to the end of the line, with any punctuation, as Django's keys have
    confidence: medium
    pattern: |
      (?x) (?: SECRET | TOKEN | PASSWORD | _KEY ) [A-Z0-9_]{0,20} (?: = | :\x20 )
      ( [^\s"'`\\,;{}]{16,} ) (?: [\r\n] | \\[rn] | \x20+ \x23 | $ )

  - id: gauntlet.configured-secret.3
    name: A login as .npmrc and .netrc hold it
    confidence: medium
    pattern: |
      (?x) (?: \b _auth \x20? = \x20? "? | \b login \x20 \S{1,64} \s{1,12} password \x20 ) ( [^\s"'`\\(]{12,} )
      (?: [\s"\\] | $ )

  - id: gauntlet.authorization-header
    name: An Authorization header
    confidence: medium
    pattern: |
      (?xi)
      (?: \b bearer | authorization ["':=,\s]{1,6} (?: basic | token ) ) \x20 ( [a-z0-9/+_.~-]{20,} ={0,2} )

  - id: gauntlet.model-provider-key
    name: An Anthropic or OpenAI key or login token of any length
    confidence: medium
    pattern: |
      (?x) \b ( sk- (?: (?: ant-[a-z]{2,8}[0-9]{2} | proj | svcacct | admin ) - [A-Za-z0-9_-]{24,} | [A-Za-z0-9]{32,} ) )

  - id: gauntlet.aws-access-key-id
    name: An AWS access key id with no secret beside it
    confidence: medium
    pattern: |
      (?x) \b ( (?: AKIA | ASIA ) [A-Z0-9]{16} ) \b

  - id: gauntlet.secret-after-key-id
    name: An Alpaca or AWS secret key that follows its key id, with no name
    confidence: medium
    pattern: |
      (?x) \b [AP]K [A-Z0-9]{18,24} [\\"',:\s]{1,24} ( [A-Za-z0-9/+]{40,44} ) (?: [\\"',\s] | $ )

  - id: gauntlet.credential-uri
    name: A password in a URL whose scheme names a driver
    confidence: medium
    pattern: |
      (?xi) (?: [a-z] \+ [a-z0-9_]{2,16} | mssql | sqlserver | oracle | clickhouse | snowflake | nats | mqtts? | wss? )
      :// [^:/@\s"'`]{0,64} : ( [^/@\s"'`]+ ) @ [a-z0-9]
