# Alerts for brokers that Prometheus scrapes as the job "warren".
groups:
  - name: warren
    rules:
      - alert: WarrenDown
        expr: up{job="warren"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          description: Check that the broker runs, and read the end of its log.

      - alert: WarrenRestarting
        expr: resets(rabbitmq_erlang_uptime_seconds{job="warren"}[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps restarting"
          description: Its log has the cause, unless the system killed it for its memory.

      - alert: WarrenDataDamaged
        expr: warren_damaged_places{job="warren"} > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has found damage in its stored data"
          description: Run warren status to see where, and check the disk.

      - alert: WarrenMemoryAlarm
        expr: rabbitmq_alarms_memory_used_watermark{job="warren"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} blocks publishers for lack of memory"
          description: Look for many connections or unacknowledged messages, or raise --memory-limit.

      - alert: WarrenDiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark{job="warren"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} blocks publishers for lack of disk space"
          description: Free some space, or drain the longest queues. Consumers still work.

      - alert: WarrenDiskFilling
        expr: >-
          predict_linear(rabbitmq_disk_space_available_bytes{job="warren"}[1h], 4 * 3600)
          < rabbitmq_disk_space_available_limit_bytes{job="warren"}
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} will run out of disk space within four hours"
          description: Find the queue that grows, with warren queues.

      - alert: WarrenFileDescriptorsLow
        # Connections are refused at three quarters of the limit.
        expr: process_open_fds{job="warren"} / process_max_fds{job="warren"} > 0.6
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near its limit on open files"
          description: Look for a client that leaks connections, or raise the limit.

      - alert: WarrenQueueStalled
        expr: >-
          rabbitmq_queue_messages_ready{job="warren"} > 0
          and rabbitmq_queue_messages_unacked{job="warren"} > 0
          and rate(warren_queue_messages_acked_total{job="warren"}[5m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The consumers of {{ $labels.queue }} in {{ $labels.vhost }} acknowledge nothing"
          description: They hold messages while others wait. Look for a consumer that hangs.

      - alert: WarrenQueueLostConsumers
        # Not every queue without consumers, since dead letters are kept in such queues; and no stream.
        expr: >-
          rabbitmq_queue_messages_ready{job="warren"} > 0
          and rabbitmq_queue_consumers{job="warren"} == 0
          and max_over_time(rabbitmq_queue_consumers{job="warren"}[1d]) > 0
          unless warren_stream_next_offset{job="warren"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} in {{ $labels.vhost }} has messages, and its consumers are gone"
          description: It had consumers within the last day. Check the application that reads it.

      - alert: WarrenMessagesDiscarded
        # A reason's series begins with its first message, which increase() cannot see.
        expr: >-
          increase(warren_queue_messages_discarded_total{job="warren", reason=~"delivery_limit|damaged"}[10m]) > 0
          or (warren_queue_messages_discarded_total{job="warren", reason=~"delivery_limit|damaged"} > 0
          unless warren_queue_messages_discarded_total{job="warren"} offset 10m)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} in {{ $labels.vhost }} discards messages: {{ $labels.reason }}"
          description: A dead-letter exchange would keep those that reach the delivery limit.

      - alert: WarrenMessagesUnroutable
        expr: rate(rabbitmq_global_messages_unroutable_dropped_total{job="warren"}[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} drops messages that reach no queue"
          description: The UI shows their routing keys on the exchange's page, and warren explain shows why.

      - alert: WarrenNodeOutOfSync
        expr: warren_node_in_sync{job="warren"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Node {{ $labels.node }} is down or behind, so its cluster has less to spare"
          description: Run warren cluster status, and read that node's log.

      - alert: WarrenLeaderUnsteady
        expr: delta(max by (job) (warren_cluster_term{job="warren"})[15m:1m]) > 5
        labels: { severity: warning }
        annotations:
          summary: "The cluster keeps electing leaders"
          description: Look for a slow disk or a lossy network between the nodes.
