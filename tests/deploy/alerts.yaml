# For `promtool test rules`. Each alert has a case that fires and one that comes close and must not.
rule_files: [../../deploy/prometheus/rules.yaml]
evaluation_interval: 1m

tests:
  - name: one ready worker is enough, and workers that vanish count as not ready
    interval: 1m
    input_series:
      - {series: 'triagem_ready{namespace="fine", instance="a"}', values: 1x20}
      - {series: 'triagem_ready{namespace="fine", instance="b"}', values: 0x20}
      - {series: 'triagem_ready{namespace="held", instance="c"}', values: 0x20}
      - {series: 'triagem_ready{namespace="gone", instance="d"}', values: 1 1 stale}
    promql_expr_test:
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TriagemNoWorkerReady", namespace="held"}', value: 1}
          - {labels: '{alertname="TriagemNoWorkerReady", namespace="gone"}', value: 1}

  - name: out of touch with Kafka or with the group, for more than a moment
    interval: 1m
    input_series:
      - {series: 'triagem_kafka_connected{instance="cut-off"}', values: 0x10}
      - {series: 'triagem_group_member{instance="cut-off"}', values: 0x10}
      - {series: 'triagem_kafka_connected{instance="outside"}', values: 1x10}
      - {series: 'triagem_group_member{instance="outside"}', values: 0x10}
      - {series: 'triagem_kafka_connected{instance="failover"}', values: 1x6 0 0}
      - {series: 'triagem_group_member{instance="failover"}', values: 1x4 0x3}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="TriagemKafkaUnreachable", instance="cut-off"}', value: 1}
          - {labels: '{alertname="TriagemOutOfGroup", instance="outside"}', value: 1}

  - name: skipped offsets count also before the first scrape, and not for ever
    interval: 1m
    input_series:
      - {series: 'triagem_skipped_offsets_total{topic="at-start"}', values: _x40 900x20}
      - {series: 'triagem_skipped_offsets_total{topic="running"}', values: 0x40 50x20}
      - {series: 'triagem_skipped_offsets_total{topic="long-ago"}', values: 900x60}
      - {series: 'triagem_skipped_offsets_total{topic="whole"}', values: _x40 0x20}
      - {series: 'triagem_replaced_topics_total{topic="remade"}', values: 0x40 1x20}
      - {series: 'triagem_replaced_topics_total{topic="long-ago"}', values: 0 1x60}
    promql_expr_test:
      - expr: count by (alertname, topic) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="TriagemOffsetsSkipped", topic="at-start"}', value: 1}
          - {labels: '{alertname="TriagemOffsetsSkipped", topic="running"}', value: 1}
          - {labels: '{alertname="TriagemTopicReplaced", topic="remade"}', value: 1}

  - name: a loop or a volume that stands still
    interval: 1m
    input_series:
      - {series: 'triagem_loop_still_seconds{instance="hung"}', values: 0+60x5}
      - {series: 'triagem_loop_still_seconds{instance="slow"}', values: 20x5}
      - {series: 'triagem_volume_unchecked_seconds{instance="cut-off"}', values: 0+60x5}
      - {series: 'triagem_volume_unchecked_seconds{instance="loading"}', values: 30x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="TriagemWorkerStalled", instance="hung"}', value: 1}
          - {labels: '{alertname="TriagemVolumeHanging", instance="cut-off"}', value: 1}

  - name: lag counts against the pace
    interval: 1m
    input_series:
      - {series: 'triagem_lag_records{namespace="quick"}', values: 500000x20}
      - {series: 'triagem_records_total{namespace="quick", outcome="event"}', values: 0+600000x20}
      - {series: 'triagem_lag_records{namespace="slow"}', values: 500000x20}
      - {series: 'triagem_records_total{namespace="slow", outcome="event"}', values: 0+6000x20}
      - {series: 'triagem_lag_records{namespace="idle"}', values: 1x20}
      - {series: 'triagem_records_total{namespace="idle", outcome="event"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TriagemFallingBehind", namespace="slow"}', value: 1}

  - name: a run of bad records
    interval: 1m
    input_series:
      - {series: 'triagem_records_total{namespace="many", outcome="event"}', values: 0+900x10}
      - {series: 'triagem_records_total{namespace="many", outcome="dead_letter"}', values: 0+100x10}
      - {series: 'triagem_records_total{namespace="few", outcome="event"}', values: 0+995x10}
      - {series: 'triagem_records_total{namespace="few", outcome="dead_letter"}', values: 0+5x10}
    alert_rule_test:
      - alertname: TriagemDeadLetters
        eval_time: 8m
        exp_alerts:
          - exp_labels: {namespace: many, severity: warning}
            exp_annotations: {summary: 10% of the records are dead letters.}

  - name: a bundle that stays broken, and one that was only half copied
    interval: 1m
    input_series:
      - {series: 'triagem_bundle_failing{task="topic", role="live"}', values: 0 1 1 1 1}
      - {series: 'triagem_bundle_failing{task="sentiment", role="live"}', values: 0 0 0 0 1}
    alert_rule_test:
      - alertname: TriagemBundleNotLoading
        eval_time: 4m
        exp_alerts:
          - exp_labels: {task: topic, role: live, severity: warning}
            exp_annotations: {summary: A worker cannot use the live bundles of topic.}

  - name: each sign of drift, but not on a trickle or within the usual
    interval: 1m
    input_series:
      - {series: 'triagem_answers_total{task="drifted", language="pt", status="ok"}', values: 0+60x30}
      - {series: 'triagem_answers_total{task="drifted", language="pt", status="uncertain"}', values: 0+40x30}
      - {series: 'triagem_words_total{task="drifted", language="pt"}', values: 0+1000x30}
      - {series: 'triagem_unknown_words_total{task="drifted", language="pt"}', values: 0+300x30}
      - {series: 'triagem_confidence_total{task="drifted", language="pt"}', values: 0+50x30}
      - {series: 'triagem_labels_total{task="drifted", language="pt", label="a"}', values: 0+57x30}
      - {series: 'triagem_labels_total{task="drifted", language="pt", label="b"}', values: 0+3x30}
      - {series: 'triagem_usual_unknown_word_ratio{task="drifted", language="pt"}', values: 0.08x30}
      - {series: 'triagem_usual_confidence_ratio{task="drifted", language="pt"}', values: 0.85x30}
      - {series: 'triagem_usual_uncertain_ratio{task="drifted", language="pt"}', values: 0.1x30}
      - {series: 'triagem_usual_label_ratio{task="drifted", language="pt", label="a"}', values: 0.4x30}
      - {series: 'triagem_usual_label_ratio{task="drifted", language="pt", label="b"}', values: 0.6x30}
      - {series: 'triagem_answers_total{task="trickle", language="pt", status="ok"}', values: 0+6x30}
      - {series: 'triagem_answers_total{task="trickle", language="pt", status="uncertain"}', values: 0+4x30}
      - {series: 'triagem_words_total{task="trickle", language="pt"}', values: 0+100x30}
      - {series: 'triagem_unknown_words_total{task="trickle", language="pt"}', values: 0+30x30}
      - {series: 'triagem_confidence_total{task="trickle", language="pt"}', values: 0+5x30}
      - {series: 'triagem_labels_total{task="trickle", language="pt", label="a"}', values: 0+6x30}
      - {series: 'triagem_labels_total{task="trickle", language="pt", label="b"}', values: 0+0x30}
      - {series: 'triagem_usual_unknown_word_ratio{task="trickle", language="pt"}', values: 0.08x30}
      - {series: 'triagem_usual_confidence_ratio{task="trickle", language="pt"}', values: 0.85x30}
      - {series: 'triagem_usual_uncertain_ratio{task="trickle", language="pt"}', values: 0.1x30}
      - {series: 'triagem_usual_label_ratio{task="trickle", language="pt", label="a"}', values: 0.4x30}
      - {series: 'triagem_usual_label_ratio{task="trickle", language="pt", label="b"}', values: 0.6x30}
      - {series: 'triagem_answers_total{task="usual", language="pt", status="ok"}', values: 0+85x30}
      - {series: 'triagem_answers_total{task="usual", language="pt", status="uncertain"}', values: 0+15x30}
      - {series: 'triagem_words_total{task="usual", language="pt"}', values: 0+1000x30}
      - {series: 'triagem_unknown_words_total{task="usual", language="pt"}', values: 0+120x30}
      - {series: 'triagem_confidence_total{task="usual", language="pt"}', values: 0+80x30}
      - {series: 'triagem_labels_total{task="usual", language="pt", label="a"}', values: 0+50x30}
      - {series: 'triagem_labels_total{task="usual", language="pt", label="b"}', values: 0+35x30}
      - {series: 'triagem_usual_unknown_word_ratio{task="usual", language="pt"}', values: 0.08x30}
      - {series: 'triagem_usual_confidence_ratio{task="usual", language="pt"}', values: 0.85x30}
      - {series: 'triagem_usual_uncertain_ratio{task="usual", language="pt"}', values: 0.1x30}
      - {series: 'triagem_usual_label_ratio{task="usual", language="pt", label="a"}', values: 0.4x30}
      - {series: 'triagem_usual_label_ratio{task="usual", language="pt", label="b"}', values: 0.6x30}
    promql_expr_test:
      - expr: count by (alertname, task, signal) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TriagemDrift", task="drifted", signal="unknown_words"}', value: 1}
          - {labels: '{alertname="TriagemDrift", task="drifted", signal="confidence"}', value: 1}
          - {labels: '{alertname="TriagemDrift", task="drifted", signal="uncertain"}', value: 1}
          - {labels: '{alertname="TriagemDrift", task="drifted", signal="label_mix"}', value: 1}
