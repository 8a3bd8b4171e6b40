# ast-grep rules for tasks/trading_rules.md. Each hint has one rule for Python and one for JavaScript and TypeScript.

# Parts that the rules below refer to.
shared:
  - &money
    regex: (?i)price|amount|balance|cost|cash|notional|pnl|profit|commission|quantity|qty|subtotal|(\b|_)(fee|tax)e?s?(\b|_)
  - &secret
    regex: (?i)(secret|password|passphrase|token|(api|access|private|secret)_?key)["']?$
  - &literal
    kind: string
    regex: ^[a-zA-Z]?["'][^\s{]{8,}["']$
  - &risky
    regex: (?i)risk|limit|margin|exposure|position|balance|price|quote|(\b|_)order|(?-i:Order)(s|_|\b)|trade|pay(ment|out|_|\b)|refund|charge
  - &sends_order
    regex: (?i)^_?((place|submit|send|create|execute|make|process|issue)\w{0,12}?(order|trade|payment|charge|refund|payout)s?|buy|sell|withdraw|transfer_?(funds|money))$
  - &keyed
    regex: (?i)idempoten|client_?(order_?)?o?id|cl_?ord_?id|request_?id|dedup

hints:
  - says: "rule 1: a secret's name is given a literal value"
    python:
      any:
        - {kind: assignment, all: [has: {field: left, <<: *secret}, has: {field: right, <<: *literal}]}
        - {kind: pair, all: [has: {field: key, <<: *secret}, has: {field: value, <<: *literal}]}
        - any: [kind: keyword_argument, kind: default_parameter, kind: typed_default_parameter]
          all: [has: {field: name, <<: *secret}, has: {field: value, <<: *literal}]
    script:
      any:
        - {kind: variable_declarator, all: [has: {field: name, <<: *secret}, has: {field: value, <<: *literal}]}
        - {kind: pair, all: [has: {field: key, <<: *secret}, has: {field: value, <<: *literal}]}
        - {kind: assignment_expression, all: [has: {field: left, <<: *secret}, has: {field: right, <<: *literal}]}

  - says: "rule 2: an amount may be a binary float"
    python:
      any:
        - any: [kind: assignment, kind: augmented_assignment]
          all:
            - has: {field: left, <<: *money}
            - has:
                stopBy: end
                any: [kind: float, {kind: identifier, regex: ^float$}]
        - any: [kind: typed_parameter, kind: typed_default_parameter, kind: default_parameter, kind: keyword_argument]
          all:
            - has: {kind: identifier, <<: *money}
            - has: {any: [kind: float, {kind: type, regex: \bfloat\b}]}
        - {kind: binary_operator, all: [has: {kind: float}, has: *money]}
        - {kind: call, all: [has: {field: function, regex: ^float$}, has: {field: arguments, <<: *money}]}
        - {kind: call, all: [has: {field: function, regex: \bDecimal$}, has: {field: arguments, has: {kind: float}}]}
    script:
      any:
        - kind: variable_declarator
          all:
            - has: {field: name, <<: *money}
            - has: {stopBy: end, any: [&fraction {kind: number, regex: '\.'}, {kind: identifier, regex: ^parseFloat$}]}
        - {kind: binary_expression, all: [has: *fraction, has: *money]}
        - kind: call_expression
          all: [*money, has: {field: function, regex: (\bparseFloat|\.toFixed)$}]

  - says: "rule 3: this sends an order and mentions no idempotency key"
    python:
      kind: function_definition
      has: {field: name, <<: *sends_order}
      not: *keyed
    script:
      any:
        - kind: function_declaration
        - kind: method_definition
        - {kind: variable_declarator, has: {any: [kind: arrow_function, kind: function_expression]}}
      has: {field: name, <<: *sends_order}
      not: *keyed

  - says: "rule 5: an error near orders or limits is caught and not raised again"
    python:
      kind: except_clause
      not: {has: {stopBy: end, kind: raise_statement}}
      inside:
        any:
          - {kind: try_statement, has: {field: body, <<: *risky}}
          - inside: {stopBy: end, kind: function_definition, has: {field: name, <<: *risky}}
    script:
      kind: catch_clause
      not: {has: {stopBy: end, kind: throw_statement}}
      inside:
        any:
          - {kind: try_statement, has: {field: body, <<: *risky}}
          - inside: {stopBy: end, any: [kind: function_declaration, kind: method_definition], has: {field: name, <<: *risky}}

# Where an order is sent.
orders:
  python:
    any:
      - {kind: function_definition, has: {field: name, <<: *sends_order}}
      - {kind: call, has: {field: function, has: {field: attribute, <<: *sends_order}}}
  script:
    any:
      - any: [kind: function_declaration, kind: method_definition, kind: variable_declarator]
        has: {field: name, <<: *sends_order}
      - {kind: call_expression, has: {field: function, has: {field: property, <<: *sends_order}}}

# Each is said once, at the first order, when no source file has its words.
safeguards:
  - says: "rule 4: orders are sent, and no source file mentions a paper mode"
    words: (?i)paper|dry.?run|sandbox|simulat|testnet
  - says: "rule 6: orders are sent, and no source file mentions an audit log"
    words: (?i)audit
