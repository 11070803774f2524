# docs/runbook.md says what to do about each alert. Installations that share a Prometheus are told apart by `namespace`.
groups:
  - name: triagem-service
    rules:
      - alert: TriagemNoWorkerReady
        # The second half remembers an installation whose workers have all gone.
        expr: |
          max by (namespace) (triagem_ready) == 0
          or (max by (namespace) (max_over_time(triagem_ready[1d])) unless max by (namespace) (triagem_ready))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready, so nothing is being labelled.

      - alert: TriagemKafkaUnreachable
        expr: triagem_kafka_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Kafka does not answer {{ $labels.instance }}.

      - alert: TriagemOutOfGroup
        expr: triagem_group_member == 0 and triagem_kafka_connected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} reaches Kafka, but is not in its consumer group."

      - alert: TriagemOffsetsSkipped
        # A worker finds most of them as it starts, before any scrape has seen its counter at 0.
        expr: |
          sum by (namespace, topic) (
            (triagem_skipped_offsets_total unless triagem_skipped_offsets_total offset 30m)
            or increase(triagem_skipped_offsets_total[30m])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted records of {{ $labels.topic }} before they were labelled.

      - alert: TriagemTopicReplaced
        expr: sum by (namespace, topic) (increase(triagem_replaced_topics_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} was deleted and made again, so its offsets have started over."

      - alert: TriagemWorkerStalled
        expr: triagem_loop_still_seconds > 60
        labels: {severity: warning}
        annotations:
          summary: The loop of {{ $labels.instance }} has stood still for over a minute.

      - alert: TriagemFallingBehind
        # More than five minutes' work at the present pace.
        expr: |
          sum by (namespace) (triagem_lag_records) > 1000
          and sum by (namespace) (triagem_lag_records) > 300 * sum by (namespace) (rate(triagem_records_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The workers are more than five minutes behind.

      - alert: TriagemDeadLetters
        expr: |
          sum by (namespace) (rate(triagem_records_total{outcome="dead_letter"}[5m]))
          / sum by (namespace) (rate(triagem_records_total[5m])) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records are dead letters."

      - alert: TriagemBundleNotLoading
        expr: max by (namespace, task, role) (triagem_bundle_failing) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A worker cannot use the {{ $labels.role }} bundles of {{ $labels.task }}.

      - alert: TriagemVolumeHanging
        expr: triagem_volume_unchecked_seconds > 120
        labels: {severity: warning}
        annotations:
          summary: The volume has not answered {{ $labels.instance }} for over two minutes.

  # Each model is compared with its own held-out training documents, so no limit here belongs to one corpus.
  - name: triagem-drift
    rules:
      - record: model:triagem_answers:increase
        expr: sum by (namespace, task, language) (increase(triagem_answers_total{status=~"ok|uncertain"}[10m]))

      - record: model:triagem_drift:excess
        labels: {signal: unknown_words}
        expr: |
          sum by (namespace, task, language) (increase(triagem_unknown_words_total[10m]))
          / sum by (namespace, task, language) (increase(triagem_words_total[10m]))
          - avg by (namespace, task, language) (triagem_usual_unknown_word_ratio)

      - record: model:triagem_drift:excess
        labels: {signal: confidence}
        expr: |
          avg by (namespace, task, language) (triagem_usual_confidence_ratio)
          - sum by (namespace, task, language) (increase(triagem_confidence_total[10m]))
          / model:triagem_answers:increase

      - record: model:triagem_drift:excess
        labels: {signal: uncertain}
        expr: |
          sum by (namespace, task, language) (increase(triagem_answers_total{status="uncertain"}[10m]))
          / model:triagem_answers:increase
          - avg by (namespace, task, language) (triagem_usual_uncertain_ratio)

      # The share of the labels that would have to change to give the mix of training.
      - record: model:triagem_drift:excess
        labels: {signal: label_mix}
        expr: |
          sum by (namespace, task, language) (abs(
            sum by (namespace, task, language, label) (increase(triagem_labels_total[10m]))
            / ignoring (label) group_left sum by (namespace, task, language) (increase(triagem_labels_total[10m]))
            - sum by (namespace, task, language, label) (triagem_usual_label_ratio)
            / ignoring (label) group_left sum by (namespace, task, language) (triagem_usual_label_ratio)
          )) / 2

      - alert: TriagemDrift
        # With 500 documents, chance moves a share by 0.02 or so. News shifts the mix of labels by itself.
        expr: |
          (
            model:triagem_drift:excess{signal="unknown_words"} > 0.1
            or model:triagem_drift:excess{signal=~"confidence|uncertain"} > 0.2
            or model:triagem_drift:excess{signal="label_mix"} > 0.4
          )
          and ignoring (signal) model:triagem_answers:increase >= 500
        # Longer than the window, which mixes two models' counts after a rollout.
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.language }} documents are unlike those that {{ $labels.task }} was trained on ({{ $labels.signal }}).
