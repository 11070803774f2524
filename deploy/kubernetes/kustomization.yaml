apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs: {app.kubernetes.io/name: triagem}
    includeSelectors: true

resources: [volumes.yaml, worker.yaml, trainer.yaml, scaling.yaml]

# Set newName to where you pushed the image.
images:
  - {name: triagem, newTag: 0.4.0}

configMapGenerator:
  - name: triagem
    literals:
      # KEDA connects from its own namespace, so the name must be a full one.
      - TRIAGEM_BROKERS=kafka.kafka.svc:9092
      - TRIAGEM_GROUP=triagem
      - TRIAGEM_INPUT_TOPIC=documents.raw
