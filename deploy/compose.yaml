# A cluster of three nodes on one host, to try Warren out. See docs/cluster.md.
#
#   export WARREN_CLUSTER_SECRET=$(openssl rand -hex 16) WARREN_DEFAULT_PASS=change-me
#   docker compose -f deploy/compose.yaml up --build --wait
#
# The user is app. The ports are open to this host only.
#
# Tried so far: `docker-compose config` accepts this file, and three runs of the image with its
# variables, and addresses on loopback, form a cluster. No Docker engine has run it.
name: warren

x-node: &node
  build: ..
  restart: unless-stopped
  stop_grace_period: 30s

x-environment: &environment
  WARREN_CLUSTER_NAME: warren
  WARREN_CLUSTER_PEERS: n1=n1:25672,n2=n2:25672,n3=n3:25672
  WARREN_CLUSTER_SECRET: ${WARREN_CLUSTER_SECRET:?make one with openssl rand -hex 16}
  WARREN_DEFAULT_USER: app
  WARREN_DEFAULT_PASS: ${WARREN_DEFAULT_PASS:?choose a password for the user app}
  WARREN_KAFKA_ADDR: ":9092"

services:
  n1:
    <<: *node
    environment:
      <<: *environment
      WARREN_NODE_NAME: n1
      WARREN_KAFKA_ADVERTISED_ADDR: 127.0.0.1:9092
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672", "127.0.0.1:9092:9092"]
    volumes: ["n1:/var/lib/warren"]
  n2:
    <<: *node
    environment:
      <<: *environment
      WARREN_NODE_NAME: n2
      WARREN_KAFKA_ADVERTISED_ADDR: 127.0.0.1:9093
    ports: ["127.0.0.1:5673:5672", "127.0.0.1:15673:15672", "127.0.0.1:9093:9092"]
    volumes: ["n2:/var/lib/warren"]
  n3:
    <<: *node
    environment:
      <<: *environment
      WARREN_NODE_NAME: n3
      WARREN_KAFKA_ADVERTISED_ADDR: 127.0.0.1:9094
    ports: ["127.0.0.1:5674:5672", "127.0.0.1:15674:15672", "127.0.0.1:9094:9092"]
    volumes: ["n3:/var/lib/warren"]

volumes:
  n1:
  n2:
  n3:
