# The storage class must let several nodes mount it, and honour file locks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: triagem-bundles
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
# Where you keep the labelled documents.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: triagem-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
