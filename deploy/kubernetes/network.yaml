# NATS takes clients from the workers, the gateway and namespaces labelled craps-client=true.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: nats}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: craps-worker}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: craps-gateway}
        - namespaceSelector:
            matchLabels: {craps-client: "true"}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: nats}
---
# The workers' HTTP port has no password: only namespaces labelled craps-monitoring=true reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: craps-worker}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - namespaceSelector:
            matchLabels: {craps-monitoring: "true"}
---
# The gateway speaks plain HTTP: label your ingress controller's namespace craps-ingress=true.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: craps-gateway}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - namespaceSelector:
            matchLabels: {craps-ingress: "true"}
