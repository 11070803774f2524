apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: triagem-worker
spec:
  scaleTargetRef:
    name: triagem-worker
  # With none, there would be no metrics either.
  minReplicaCount: 1
  # KEDA also stops at the number of partitions.
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Lag vanishes as soon as there are enough workers, and each change is a rebalance: let go slowly.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: TRIAGEM_BROKERS
        consumerGroupFromEnv: TRIAGEM_GROUP
        topicFromEnv: TRIAGEM_INPUT_TOPIC
        offsetResetPolicy: earliest
        # The lag for each replica: about two seconds' work on long documents.
        lagThreshold: "100000"
