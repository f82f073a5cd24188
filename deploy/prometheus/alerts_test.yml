# For promtool test rules. Each case lists every alert that fires at a time.
rule_files: [alerts.yml]
tests:
  - name: a node in trouble, beside a sound one
    interval: 1m
    input_series:
      - { series: 'up{job="warren", instance="bad"}', values: 1x40 0x20 }
      - { series: 'up{job="warren", instance="good"}', values: 1x60 }
      - { series: 'rabbitmq_erlang_uptime_seconds{job="warren", instance="bad"}', values: 0+60x44 9 69 9 69 9+60x11 }
      - { series: 'rabbitmq_erlang_uptime_seconds{job="warren", instance="good"}', values: 0+60x44 9+60x15 }
      - { series: 'warren_damaged_places{job="warren", instance="bad"}', values: 0x40 1x20 }
      - { series: 'rabbitmq_alarms_memory_used_watermark{job="warren", instance="bad"}', values: 0x40 1x20 }
      - { series: 'rabbitmq_alarms_free_disk_space_watermark{job="warren", instance="bad"}', values: 0x40 1x20 }
      - { series: 'rabbitmq_disk_space_available_bytes{job="warren", instance="bad"}', values: 2000-10x60 }
      - { series: 'rabbitmq_disk_space_available_bytes{job="warren", instance="good"}', values: 2000-1x60 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{job="warren", instance="bad"}', values: 100x60 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{job="warren", instance="good"}', values: 100x60 }
      - { series: 'process_open_fds{job="warren", instance="bad"}', values: 100x40 700x20 }
      - { series: 'process_max_fds{job="warren", instance="bad"}', values: 1000x60 }
      - { series: 'rabbitmq_global_messages_unroutable_dropped_total{job="warren", instance="bad"}', values: 0x30 1+1x30 }
      - { series: 'rabbitmq_global_messages_unroutable_dropped_total{job="warren", instance="good"}', values: 0x50 1x10 }
    promql_expr_test:
      - { expr: &firing 'count by (alertname, instance, queue) (ALERTS{alertstate="firing"})', eval_time: 20m }
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - { labels: '{alertname="WarrenDown", instance="bad"}', value: 1 }
          - { labels: '{alertname="WarrenRestarting", instance="bad"}', value: 1 }
          - { labels: '{alertname="WarrenDataDamaged", instance="bad"}', value: 1 }
          - { labels: '{alertname="WarrenMemoryAlarm", instance="bad"}', value: 1 }
          - { labels: '{alertname="WarrenDiskAlarm", instance="bad"}', value: 1 }
          - { labels: '{alertname="WarrenDiskFilling", instance="bad"}', value: 1 }
          - { labels: '{alertname="WarrenFileDescriptorsLow", instance="bad"}', value: 1 }
          - { labels: '{alertname="WarrenMessagesUnroutable", instance="bad"}', value: 1 }

  - name: queues that are stuck or left, beside a busy one, a stream and one of dead letters
    interval: 1m
    input_series:
      - { series: 'rabbitmq_queue_messages_ready{job="warren", queue="stuck"}', values: 5x30 }
      - { series: 'rabbitmq_queue_messages_unacked{job="warren", queue="stuck"}', values: 1x30 }
      - { series: 'warren_queue_messages_acked_total{job="warren", queue="stuck"}', values: 7x30 }
      - { series: 'rabbitmq_queue_messages_ready{job="warren", queue="busy"}', values: 5x30 }
      - { series: 'rabbitmq_queue_messages_unacked{job="warren", queue="busy"}', values: 1x30 }
      - { series: 'warren_queue_messages_acked_total{job="warren", queue="busy"}', values: 0+9x30 }
      - { series: 'rabbitmq_queue_messages_ready{job="warren", queue="left"}', values: 5x30 }
      - { series: 'rabbitmq_queue_consumers{job="warren", queue="left"}', values: 1x5 0x25 }
      - { series: 'rabbitmq_queue_messages_ready{job="warren", queue="replayed"}', values: 5x30 }
      - { series: 'rabbitmq_queue_consumers{job="warren", queue="replayed"}', values: 1x5 0x25 }
      - { series: 'warren_stream_next_offset{job="warren", queue="replayed"}', values: 5x30 }
      - { series: 'rabbitmq_queue_messages_ready{job="warren", queue="dead"}', values: 5x30 }
      - { series: 'rabbitmq_queue_consumers{job="warren", queue="dead"}', values: 0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="WarrenQueueStalled", queue="stuck"}', value: 1 }
          - { labels: '{alertname="WarrenQueueLostConsumers", queue="left"}', value: 1 }

  - name: a first discard counts, as does a later one, but neither expiry nor a dead letter does
    interval: 1m
    input_series:
      - { series: 'warren_queue_messages_discarded_total{job="warren", queue="first", reason="delivery_limit"}', values: _x20 1x20 }
      - { series: 'warren_queue_messages_discarded_total{job="warren", queue="later", reason="damaged"}', values: 1x20 2x20 }
      - { series: 'warren_queue_messages_discarded_total{job="warren", queue="cache", reason="expired"}', values: 0+1x40 }
      - { series: 'warren_queue_messages_discarded_total{job="warren", queue="kept", reason="delivery_limit"}', values: _x20 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="WarrenMessagesDiscarded", queue="first"}', value: 1 }
          - { labels: '{alertname="WarrenMessagesDiscarded", queue="later"}', value: 1 }
      - { expr: *firing, eval_time: 35m }

  - name: a node that stays away beside one that restarts, and elections that go on after a single one
    interval: 1m
    input_series:
      - { series: 'warren_node_in_sync{job="warren", node="away"}', values: 1x20 0x20 }
      - { series: 'warren_node_in_sync{job="warren", node="restarted"}', values: 1x5 0x2 1x31 }
      - { series: 'warren_cluster_term{job="warren"}', values: 2x5 3x15 4+1x19 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m }
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="WarrenNodeOutOfSync", node="away"}', value: 1 }
          - { labels: '{alertname="WarrenLeaderUnsteady"}', value: 1 }
