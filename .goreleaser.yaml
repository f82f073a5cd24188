# goreleaser release --snapshot --clean builds everything into dist/. See docs/install.md.
version: 2
project_name: warren

before:
  hooks:
    - sh deploy/extras.sh build

builds:
  - main: ./cmd/warren
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X github.com/warren/warren/internal/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

snapshot:
  # With the commit's time, dpkg takes a later snapshot for an upgrade.
  version_template: "{{ incpatch .Version }}-dev.{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides: [{ goos: windows, formats: [zip] }]
    wrap_in_directory: true
    files:
      - README.md
      - CHANGELOG.md
      - docs
      - deploy/grafana/dashboard.json
      - deploy/prometheus/alerts.yml
      - deploy/systemd/warren.service
      - { src: build/completions, dst: completions }
      - { src: build/licenses, dst: licenses }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .PackageName }}_{{ .Version }}_{{ .Arch }}"
    maintainer: '{{ envOrDefault "DEB_MAINTAINER" "Unspecified" }}'
    description: |-
      message broker that replaces RabbitMQ
      Warren speaks AMQP 0-9-1, and has RabbitMQ's exchanges, queues, users,
      policies and management API.
    section: net
    priority: optional
    dependencies: [adduser, init-system-helpers]
    recommends: [ca-certificates]
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm
      postremove: deploy/debian/postrm
    contents:
      - { src: deploy/systemd/warren.service, dst: /lib/systemd/system/warren.service }
      - { src: deploy/debian/rabbitmq.conf, dst: /etc/warren/rabbitmq.conf, type: config }
      - { dst: /etc/warren/conf.d, type: dir }
      - { src: build/completions/warren.bash, dst: /usr/share/bash-completion/completions/warren }
      - { src: build/completions/warren.zsh, dst: /usr/share/zsh/vendor-completions/_warren }
      - { src: build/completions/warren.fish, dst: /usr/share/fish/vendor_completions.d/warren.fish }
      - { src: deploy/grafana/dashboard.json, dst: /usr/share/warren/grafana/dashboard.json }
      - { src: deploy/prometheus/alerts.yml, dst: /usr/share/warren/prometheus/alerts.yml }
      # Not under doc, which slim systems leave out.
      - { src: build/licenses, dst: /usr/share/warren/licenses, type: tree }
      - { src: docs, dst: /usr/share/doc/warren, type: tree }

checksum:
  name_template: checksums.txt

# The artifacts stay in dist/.
release:
  disable: true
changelog:
  disable: true
