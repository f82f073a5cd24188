version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    # Imports point down: cmd, server, protocols, vhost, exchange and queue, internal.
    depguard:
      rules:
        domain:
          files: ["**/vhost/**", "**/exchange/**", "**/queue/**", "**/auth/**"]
          deny:
            - { pkg: github.com/warren/warren/server, desc: imports point down }
            - { pkg: github.com/warren/warren/internal/wire, desc: the domain knows no frames or reply codes }
            - { pkg: github.com/twmb/franz-go/pkg/kerr, desc: the domain knows no error codes of Kafka's }
            - { pkg: net/http, desc: the domain knows no HTTP statuses }
        parts:
          files: ["**/exchange/**", "**/queue/**", "**/auth/**"]
          deny:
            - { pkg: github.com/warren/warren/vhost, desc: imports point down }
        exchange:
          files: ["**/exchange/**"]
          deny:
            - { pkg: github.com/warren/warren/queue, desc: matchers know no queues }
        amqp:
          files: ["**/server/amqp/**"]
          deny:
            - { pkg: github.com/warren/warren/server/api, desc: no protocol imports another }
            - { pkg: github.com/warren/warren/server/kafka, desc: no protocol imports another }
        kafka:
          files: ["**/server/kafka/**"]
          deny:
            - { pkg: github.com/warren/warren/server/amqp, desc: no protocol imports another }
            - { pkg: github.com/warren/warren/server/api, desc: no protocol imports another }
        api:
          files: ["**/server/api/**"]
          deny:
            - { pkg: github.com/warren/warren/server/amqp, desc: no protocol imports another }
            - { pkg: github.com/warren/warren/server/kafka, desc: no protocol imports another }
        internal:
          files: ["**/internal/**", "!$test"]
          deny:
            - { pkg: github.com/warren/warren/server, desc: imports point down }
            - { pkg: github.com/warren/warren/vhost, desc: imports point down }
            - { pkg: github.com/warren/warren/queue, desc: imports point down }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
