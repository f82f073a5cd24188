ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -o /out/usr/local/bin/warren \
      -ldflags="-s -w -X github.com/warren/warren/internal/version.release=$VERSION" ./cmd/warren \
 && sh deploy/licenses.sh /out/usr/share/warren/licenses \
 && ln -s warren /out/usr/local/bin/rabbitmqctl \
 && ln -s warren /out/usr/local/bin/rabbitmq-diagnostics \
 && mkdir -p /out/etc/rabbitmq/conf.d /out/etc/ssl/certs /state/warren \
 && cp /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ \
 && chmod 700 /state/warren

FROM scratch
COPY --from=build /out/ /
# 999 is the user of RabbitMQ's image, so files that are mounted for that one stay readable.
COPY --from=build --chown=999:999 /state/ /var/lib/
USER 999:999
ENV PATH=/usr/local/bin \
    WARREN_DATA_DIR=/var/lib/warren \
    WARREN_CONFIG=/etc/rabbitmq \
    WARREN_KAFKA_ADDR=:9092 \
    WARREN_RANDOM_ADMIN=true
VOLUME /var/lib/warren
EXPOSE 5672 9092 15672
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["rabbitmq-diagnostics", "-q", "ping"]
ENTRYPOINT ["warren"]
CMD ["serve"]
