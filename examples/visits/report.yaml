# Prints the count once a minute.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "* * * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: podwright.local/visits:1
              command: [sh, -c, 'count=$(redis-cli -e -h db get visits) && echo "${count:-0} visits so far"']
