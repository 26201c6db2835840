# An init container writes a page from a ConfigMap, a sidecar serves it, and the main container fetches it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
data:
  greeting: Hello
---
apiVersion: v1
kind: Pod
metadata:
  name: hello
spec:
  restartPolicy: Never
  volumes:
    - name: site
      emptyDir: {}
  initContainers:
    - name: write
      image: podwright.local/busybox:1
      command: [sh, -c, 'echo "$GREETING from the pod at $POD_IP" > /site/index.html']
      env:
        - name: GREETING
          valueFrom: {configMapKeyRef: {name: hello, key: greeting}}
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
      volumeMounts: [{name: site, mountPath: /site}]
    - name: serve
      image: podwright.local/busybox:1
      restartPolicy: Always
      command: [sh, -c, 'trap "exit 0" TERM; httpd -f -p 8080 -h /site & wait']
      startupProbe:
        httpGet: {path: /index.html, port: 8080}
      volumeMounts: [{name: site, mountPath: /site}]
  containers:
    - name: fetch
      image: podwright.local/busybox:1
      command: [wget, -qO-, "http://127.0.0.1:8080/"]
