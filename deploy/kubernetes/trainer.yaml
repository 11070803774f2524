apiVersion: batch/v1
kind: CronJob
metadata:
  name: triagem-trainer
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The same data would be refused again.
      backoffLimit: 0
      activeDeadlineSeconds: 21600
      template:
        metadata:
          labels: {app.kubernetes.io/component: trainer}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          # One after the other. Pruning comes first, so that it also runs on a day when training fails.
          initContainers:
            - name: prune
              image: triagem
              args: [bundles, prune, --keep, "7"]
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 512Mi}
              securityContext: &confined
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: bundles, mountPath: /bundles}
                - {name: scratch, mountPath: /tmp}
          containers:
            - name: trainer
              image: triagem
              args: [train, /data/topic.jsonl, --task, topic, --unlabelled-topic, $(TRIAGEM_INPUT_TOPIC)]
              # The worker's brokers, login and field options.
              envFrom:
                - configMapRef: {name: triagem}
                - secretRef: {name: triagem, optional: true}
              resources:
                requests: {cpu: "2", memory: 2Gi}
                limits: {memory: 4Gi}
              securityContext: *confined
              volumeMounts:
                - {name: bundles, mountPath: /bundles}
                - {name: data, mountPath: /data, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: bundles
              persistentVolumeClaim: {claimName: triagem-bundles}
            - name: data
              persistentVolumeClaim: {claimName: triagem-data, readOnly: true}
            - name: scratch
              emptyDir: {}
