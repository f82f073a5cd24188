# A cluster of three nodes, each on a machine of its own. See docs/cluster.md.
# Push the image to your registry and name it below. Then:
#
#   kubectl create secret generic warren \
#     --from-literal=cluster-secret="$(openssl rand -hex 16)" --from-literal=password=change-me
#   kubectl apply -f deploy/kubernetes.yaml
#
# Clients connect to the Service warren, as the user app.
#
# Tried so far: a Kubernetes API server accepts this file under strict validation and the
# restricted Pod Security Standard, and its controllers create the pods and their claims.
# Three runs of the image with these variables, and addresses on loopback, form a cluster.
# No kubelet has run it.
apiVersion: v1
kind: Service
metadata:
  name: warren
spec:
  selector: {app.kubernetes.io/name: warren}
  ports:
    - {name: amqp, port: 5672}
    - {name: kafka, port: 9092}
    - {name: http, port: 15672}
---
apiVersion: v1
kind: Service
metadata:
  name: warren-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a node is ready only once it has found the others
  selector: {app.kubernetes.io/name: warren}
  ports:
    - {name: cluster, port: 25672}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warren
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: warren}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: warren
spec:
  replicas: 3 # as in WARREN_CLUSTER_PEERS; to change it, add or remove the member first
  serviceName: warren-nodes
  podManagementPolicy: Parallel # no node is ready by itself; an update still takes one at a time
  selector:
    matchLabels: {app.kubernetes.io/name: warren}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warren}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # which would set variables named WARREN_*
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: warren}
      containers:
        - name: warren
          image: registry.example.com/warren:latest
          env:
            - name: WARREN_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: WARREN_CLUSTER_NAME
              value: warren
            - name: WARREN_CLUSTER_PEERS
              value: >-
                warren-0=warren-0.warren-nodes:25672,
                warren-1=warren-1.warren-nodes:25672,
                warren-2=warren-2.warren-nodes:25672
            - name: WARREN_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: warren, key: cluster-secret}}
            - name: WARREN_DEFAULT_USER
              value: app
            - name: WARREN_DEFAULT_PASS
              valueFrom: {secretKeyRef: {name: warren, key: password}}
            - name: WARREN_KAFKA_ADDR
              value: ":9092"
            - name: WARREN_KAFKA_ADVERTISED_ADDR
              value: $(WARREN_NODE_NAME).warren-nodes.$(NAMESPACE).svc:9092
          ports:
            - {name: amqp, containerPort: 5672}
            - {name: kafka, containerPort: 9092}
            - {name: http, containerPort: 15672}
            - {name: cluster, containerPort: 25672}
          livenessProbe: # not /readyz: a restart does nothing for a node that lacks a majority
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/warren}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
