apiVersion: v1
kind: Namespace
metadata:
  name: craps
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
