# An application with the proxy as a sidecar, which needs Kubernetes 1.29. Its connections last
# whichever node fails. docs/schedulers.md makes its role and its secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: application
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: application
  template:
    metadata:
      labels:
        app.kubernetes.io/name: application
    spec:
      automountServiceAccountToken: false
      # The services' variables would begin with TIDELINE_, as the proxy's settings do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 6880
        runAsGroup: 6880
        fsGroup: 6880
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: proxy
          # Your own build of the Dockerfile.
          image: registry.example/tideline:0.2.0
          # This makes it a sidecar, which starts before the application and stops after it.
          restartPolicy: Always
          # Only this pod reaches its ports, so they need no TLS. These are flags and not variables,
          # which the probes' command would read too.
          args:
            - proxy
            - --config=/etc/tideline/tideline-proxy.conf
            - --connect=tideline-0.$(NODES),tideline-1.$(NODES),tideline-2.$(NODES)
            - --listen=127.0.0.1:6880
            - --pg=127.0.0.1:5432
            - --tls-ca=/secrets/ca.crt
            - --user=app
            - --password-file=/secrets/password
            - --log-format=json
          env:
            # The nodes' namespace, which here is the application's own.
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: NODES, value: "tideline-nodes.$(NAMESPACE).svc:6880"}
          # The kubelet cannot reach a port on the pod's loopback, so a command asks. It needs no
          # leader.
          startupProbe:
            exec:
              command: [tideline, status, "--connect=127.0.0.1:6880"]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec:
              command: [tideline, status, "--connect=127.0.0.1:6880"]
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tideline, mountPath: /secrets, readOnly: true}
      containers:
        # Put your own here. This one prints a collection's frontiers as they move.
        - name: application
          image: registry.example/tideline:0.2.0
          args: [sql, --password-file=/secrets/password, -c, SUBSCRIBE TO orders]
          env:
            - {name: TIDELINE_CONNECT, value: "127.0.0.1:6880"}
            - {name: TIDELINE_USER, value: app}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tideline, mountPath: /secrets, readOnly: true}
      volumes:
        - name: tideline
          secret: {secretName: tideline-app, defaultMode: 0440}
