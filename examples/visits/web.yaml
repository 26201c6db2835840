# Two web servers that count visits in the database. Try: curl localhost:30080
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: http, nodePort: 30080}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  index.cgi: |
    #!/bin/sh
    if count=$(redis-cli -e -h db-0.db incr visits); then
      printf 'Content-Type: text/plain\r\n\r\n%s, visitor %s. This is %s.\n' "$GREETING" "$count" "$(hostname)"
    else
      printf 'Status: 503 Service Unavailable\r\n\r\nThe database does not answer.\n'
    fi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      securityContext: {runAsUser: 65534}
      containers:
        - name: httpd
          image: podwright.local/visits:1
          command: [sh, -c, 'trap "exit 0" TERM; httpd -f -p 8080 -h /site & wait']
          env: [{name: GREETING, value: Hello}]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            tcpSocket: {port: http}
          lifecycle:
            # This server drops its requests when it stops, so those under way get time to end.
            preStop:
              sleep: {seconds: 5}
          volumeMounts: [{name: scripts, mountPath: /site/cgi-bin}]
      volumes:
        - name: scripts
          configMap: {name: web, defaultMode: 0555}
