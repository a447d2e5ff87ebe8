# A cluster of three nodes. docs/schedulers.md makes its two secrets, and says how it is tested.

# Gives each node its name.
apiVersion: v1
kind: Service
metadata:
  name: tideline-nodes
spec:
  clusterIP: None
  # A node is ready only once there is a leader, so the nodes must find each other before that.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tideline
  ports:
    - {name: main, port: 6880, targetPort: main}
    - {name: https, port: 6890, targetPort: https}
---
# For clients. It leads to the nodes that are ready, any of which serves.
apiVersion: v1
kind: Service
metadata:
  name: tideline
spec:
  selector:
    app.kubernetes.io/name: tideline
  ports:
    - {name: main, port: 6880, targetPort: main}
    - {name: postgresql, port: 5432, targetPort: postgresql}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tideline
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tideline
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tideline
spec:
  serviceName: tideline-nodes
  # Remove a member from the cluster before you lower this.
  replicas: 3
  # In order, the first node would wait for a leader, and the second for the first.
  podManagementPolicy: Parallel
  updateStrategy:
    type: RollingUpdate
  # Lets a restarted node catch up before the next one stops.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: tideline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tideline
    spec:
      automountServiceAccountToken: false
      # The services' variables would begin with TIDELINE_, as a node's settings do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 6880
        runAsGroup: 6880
        fsGroup: 6880
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: tideline
      containers:
        - name: tideline
          # Your own build of the Dockerfile.
          image: registry.example/tideline:0.2.0
          args: [serve]
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: DOMAIN, value: "tideline-nodes.$(NAMESPACE).svc"}
            - {name: TIDELINE_DATA, value: /var/lib/tideline/data}
            - {name: TIDELINE_LISTEN, value: "0.0.0.0:6880"}
            - {name: TIDELINE_PG, value: "0.0.0.0:5432"}
            - {name: TIDELINE_HTTP, value: "0.0.0.0:6890"}
            - {name: TIDELINE_ADVERTISE, value: "$(POD).$(DOMAIN):6880"}
            - name: MEMBERS
              value: tideline-0.$(DOMAIN):6880,tideline-1.$(DOMAIN):6880,tideline-2.$(DOMAIN):6880
            # Once the cluster has formed, this becomes TIDELINE_JOIN.
            - {name: TIDELINE_PEERS, value: $(MEMBERS)}
            - {name: TIDELINE_TLS_CERT, value: /secrets/tls/tls.crt}
            - {name: TIDELINE_TLS_KEY, value: /secrets/tls/tls.key}
            - {name: TIDELINE_TLS_CA, value: /secrets/tls/ca.crt}
            - {name: TIDELINE_ADMIN_PASSWORD_FILE, value: /secrets/admin/password}
            - {name: TIDELINE_LOG_FORMAT, value: json}
            # For the commands that `kubectl exec` runs.
            - {name: TIDELINE_CONNECT, value: $(MEMBERS)}
            - {name: TIDELINE_USER, value: admin}
          ports:
            - {name: main, containerPort: 6880}
            - {name: postgresql, containerPort: 5432}
            - {name: https, containerPort: 6890}
          # A node opens its ports once it has loaded its data. This allows ten minutes.
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /live}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /live}
            timeoutSeconds: 5
            failureThreshold: 6
          # An election is over before three in a row fail.
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /health}
            periodSeconds: 2
            failureThreshold: 3
          # No limit on CPU: a leader that is throttled holds up every call.
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/tideline}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: admin, mountPath: /secrets/admin, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: tideline-tls, defaultMode: 0440}
        - name: admin
          secret: {secretName: tideline-admin, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
