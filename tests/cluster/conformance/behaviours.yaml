# One line for each entry that Kubernetes' conformance list tags NodeConformance, with our test of it in this
# directory. A behaviour with no test would read `{missing: REASON}` instead. docs/conformance.md names the source.

Commands and output:
  image's entrypoint and cmd by default: test_containers.py::test_output[image-defaults]
  args replace cmd: test_containers.py::test_output[args]
  command replaces the entrypoint: test_containers.py::test_output[command]
  command and args replace both: test_containers.py::test_output[command-and-args]
  variables expand in command: test_containers.py::test_output[variable-in-command]
  variables expand in args: test_containers.py::test_output[variable-in-args]
  output reaches the log: test_containers.py::test_both_streams_reach_the_log

Environment:
  a variable built from others: test_containers.py::test_variables[composed]
  one ConfigMap key: test_containers.py::test_variables[config-map-key]
  a whole ConfigMap: test_containers.py::test_variables[whole-config-map]
  one Secret key: test_containers.py::test_variables[secret-key]
  a whole Secret: test_containers.py::test_variables[whole-secret]
  own requests and limits: test_containers.py::test_variables[resources]
  missing limits are the node's: test_containers.py::test_variables_of_missing_limits_are_the_nodes
  pod name, namespace and IP: test_containers.py::test_variables_of_the_pods_identity
  pod UID: test_containers.py::test_variables_of_the_pods_identity
  host IP: test_containers.py::test_variables_of_the_pods_identity
  list of host IPs: test_containers.py::test_variables_of_the_pods_identity
  a Service's variables: test_containers.py::test_variables_of_a_service

How a container ended:
  message at another path, as non-root: test_containers.py::test_termination_message[own-path]
  a failure's log as its message: test_containers.py::test_termination_message[log-of-a-failure]
  no message from a success's log: test_containers.py::test_termination_message[no-log-of-a-success]
  the file's message before the log: test_containers.py::test_termination_message[file-before-log]
  a failure has a reason: test_containers.py::test_a_failed_pod_gives_its_reason_and_can_be_deleted
  a failed pod can be deleted: test_containers.py::test_a_failed_pod_gives_its_reason_and_can_be_deleted

Security and sysctls:
  read-only root: test_containers.py::test_output[read-only-root]
  writable root: test_containers.py::test_output[writable-root]
  runAsUser: test_containers.py::test_output[run-as-user]
  not privileged: test_containers.py::test_output[unprivileged]
  no privilege escalation: test_containers.py::test_output[no-escalation]
  a safe sysctl is set: test_containers.py::test_output[sysctl]
  malformed sysctls are refused: test_containers.py::test_a_pod_with_a_malformed_sysctl_is_refused

Hosts file:
  hostAliases: test_containers.py::test_host_aliases
  who writes /etc/hosts: test_containers.py::test_the_hosts_file_is_written_unless_it_is_mounted_or_the_nodes

Pod lifecycle:
  from creation to removal: test_lifecycle.py::test_a_pod_is_seen_from_creation_to_removal
  host IP in the status: test_lifecycle.py::test_a_pod_has_the_nodes_address
  a label update: test_lifecycle.py::test_a_new_label_reaches_the_node_and_restarts_nothing
  a deadline set later: test_lifecycle.py::test_a_deadline_set_later_ends_the_pod
  the three restart policies: test_lifecycle.py::test_each_restart_policy
  init containers under Always: test_lifecycle.py::test_init_containers_run_in_order_before_the_app[always]
  init containers under Never: test_lifecycle.py::test_init_containers_run_in_order_before_the_app[never]
  failed init container under Always: test_lifecycle.py::test_a_failing_init_container_is_retried_and_holds_back_the_rest
  failed init container under Never: test_lifecycle.py::test_a_failed_init_container_fails_a_pod_that_never_restarts
  an ephemeral container starts: test_lifecycle.py::test_ephemeral_containers_are_added_one_after_another
  a second one joins it: test_lifecycle.py::test_ephemeral_containers_are_added_one_after_another

Hooks:
  postStart by exec: test_lifecycle.py::test_a_post_start_hook_runs_once[exec]
  postStart by http: test_lifecycle.py::test_a_post_start_hook_runs_once[http]
  preStop by exec: test_lifecycle.py::test_a_pre_stop_hook_runs_before_term[exec]
  preStop by http: test_lifecycle.py::test_a_pre_stop_hook_runs_before_term[http]

Probes:
  passing exec liveness, no restart: test_lifecycle.py::test_a_live_container_is_left_alone[exec]
  passing http liveness, no restart: test_lifecycle.py::test_a_live_container_is_left_alone[http]
  passing tcp liveness, no restart: test_lifecycle.py::test_a_live_container_is_left_alone[tcp]
  passing grpc liveness, no restart: test_lifecycle.py::test_a_live_container_is_left_alone[grpc]
  failing exec liveness, restart: test_lifecycle.py::test_a_container_that_stops_being_live_is_restarted[exec]
  failing http liveness, restart: test_lifecycle.py::test_a_container_that_stops_being_live_is_restarted[http]
  failing grpc liveness, restart: test_lifecycle.py::test_a_failing_grpc_probe_restarts_the_container
  restart count only rises: test_lifecycle.py::test_the_restart_count_only_rises
  readiness after its initial delay: test_lifecycle.py::test_readiness_waits_for_the_initial_delay
  never ready, never restarted: test_lifecycle.py::test_a_container_that_is_never_ready_is_not_restarted

Networking and streams:
  pod to pod by http: test_access.py::test_a_pod_answers[pod-http]
  pod to pod by udp: test_access.py::test_a_pod_answers[pod-udp]
  node to pod by http: test_access.py::test_a_pod_answers[node-http]
  node to pod by udp: test_access.py::test_a_pod_answers[node-udp]
  exec over a WebSocket: test_access.py::test_exec_over_a_websocket
  logs over a WebSocket: test_access.py::test_logs_over_a_websocket

RuntimeClass:
  without overhead: test_access.py::test_a_pod_of_a_runtime_class_is_scheduled_and_runs[plain]
  with overhead: test_access.py::test_a_pod_of_a_runtime_class_is_scheduled_and_runs[overhead]
  unknown class is refused: test_access.py::test_a_pod_of_an_absent_runtime_class_is_refused[unknown]
  deleted class is refused: test_access.py::test_a_pod_of_an_absent_runtime_class_is_refused[deleted]

ConfigMap volumes:
  keys as files: test_volumes.py::test_files[config-map]
  defaultMode: test_volumes.py::test_files[config-map-default-mode]
  a key at another path: test_volumes.py::test_files[config-map-item]
  that item with its own mode: test_volumes.py::test_files[config-map-item-mode]
  in two volumes: test_volumes.py::test_one_object_in_two_volumes[config-map]
  optional ones created, edited and deleted: test_volumes.py::test_optional_objects_come_change_and_go[config-map]
  read by non-root: test_volumes.py::test_files[config-map-non-root]
  an item read by non-root: test_volumes.py::test_files[config-map-item-non-root]
  an edit arrives: test_volumes.py::test_an_edit_arrives[config-map]
  binary data: test_volumes.py::test_files[config-map-binary]

Secret volumes:
  keys as files: test_volumes.py::test_files[secret]
  defaultMode: test_volumes.py::test_files[secret-default-mode]
  a key at another path: test_volumes.py::test_files[secret-item]
  that item with its own mode: test_volumes.py::test_files[secret-item-mode]
  in two volumes: test_volumes.py::test_one_object_in_two_volumes[secret]
  optional ones created, edited and deleted: test_volumes.py::test_optional_objects_come_change_and_go[secret]
  non-root with fsGroup and a mode: test_volumes.py::test_files[secret-fs-group]
  a namesake in another namespace: test_volumes.py::test_a_secret_comes_from_the_pods_own_namespace

Downward API volumes:
  pod name: test_volumes.py::test_files[downward-name]
  defaultMode: test_volumes.py::test_files[downward-default-mode]
  an item's mode: test_volumes.py::test_files[downward-item-mode]
  cpu request: test_volumes.py::test_files[downward-requests-cpu]
  cpu limit: test_volumes.py::test_files[downward-limits-cpu]
  memory request: test_volumes.py::test_files[downward-requests-memory]
  memory limit: test_volumes.py::test_files[downward-limits-memory]
  missing cpu limit is the node's: test_volumes.py::test_a_missing_limit_is_the_nodes[downward-cpu]
  missing memory limit is the node's: test_volumes.py::test_a_missing_limit_is_the_nodes[downward-memory]
  new labels arrive: test_volumes.py::test_new_metadata_arrives[downward-labels]
  new annotations arrive: test_volumes.py::test_new_metadata_arrives[downward-annotations]

Projected ConfigMaps:
  keys as files: test_volumes.py::test_files[projected-config-map]
  defaultMode: test_volumes.py::test_files[projected-config-map-default-mode]
  a key at another path: test_volumes.py::test_files[projected-config-map-item]
  that item with its own mode: test_volumes.py::test_files[projected-config-map-item-mode]
  in two volumes: test_volumes.py::test_one_object_in_two_volumes[projected-config-map]
  optional ones created, edited and deleted: test_volumes.py::test_optional_objects_come_change_and_go[projected-config-map]
  read by non-root: test_volumes.py::test_files[projected-config-map-non-root]
  an item read by non-root: test_volumes.py::test_files[projected-config-map-item-non-root]
  an edit arrives: test_volumes.py::test_an_edit_arrives[projected-config-map]

Projected Secrets:
  keys as files: test_volumes.py::test_files[projected-secret]
  defaultMode: test_volumes.py::test_files[projected-secret-default-mode]
  a key at another path: test_volumes.py::test_files[projected-secret-item]
  that item with its own mode: test_volumes.py::test_files[projected-secret-item-mode]
  in two volumes: test_volumes.py::test_one_object_in_two_volumes[projected-secret]
  optional ones created, edited and deleted: test_volumes.py::test_optional_objects_come_change_and_go[projected-secret]
  non-root with fsGroup and a mode: test_volumes.py::test_files[projected-secret-fs-group]

Projected downward API:
  pod name: test_volumes.py::test_files[projected-downward-name]
  defaultMode: test_volumes.py::test_files[projected-downward-default-mode]
  an item's mode: test_volumes.py::test_files[projected-downward-item-mode]
  cpu request: test_volumes.py::test_files[projected-downward-requests-cpu]
  cpu limit: test_volumes.py::test_files[projected-downward-limits-cpu]
  memory request: test_volumes.py::test_files[projected-downward-requests-memory]
  memory limit: test_volumes.py::test_files[projected-downward-limits-memory]
  missing cpu limit is the node's: test_volumes.py::test_a_missing_limit_is_the_nodes[projected-downward-cpu]
  missing memory limit is the node's: test_volumes.py::test_a_missing_limit_is_the_nodes[projected-downward-memory]
  new labels arrive: test_volumes.py::test_new_metadata_arrives[projected-downward-labels]
  new annotations arrive: test_volumes.py::test_new_metadata_arrives[projected-downward-annotations]

Mixed projections:
  three sources in one volume: test_volumes.py::test_files[projected-together]

emptyDir volumes:
  mode of the directory, disk: test_volumes.py::test_an_empty_dir_is_open_to_all[disk]
  mode of the directory, memory: test_volumes.py::test_an_empty_dir_is_open_to_all[memory]
  a 644 file of root, disk: test_volumes.py::test_a_file_in_an_empty_dir[disk-root-644]
  a 666 file of root, disk: test_volumes.py::test_a_file_in_an_empty_dir[disk-root-666]
  a 777 file of root, disk: test_volumes.py::test_a_file_in_an_empty_dir[disk-root-777]
  a 644 file of non-root, disk: test_volumes.py::test_a_file_in_an_empty_dir[disk-user-644]
  a 666 file of non-root, disk: test_volumes.py::test_a_file_in_an_empty_dir[disk-user-666]
  a 777 file of non-root, disk: test_volumes.py::test_a_file_in_an_empty_dir[disk-user-777]
  a 644 file of root, memory: test_volumes.py::test_a_file_in_an_empty_dir[memory-root-644]
  a 666 file of root, memory: test_volumes.py::test_a_file_in_an_empty_dir[memory-root-666]
  a 777 file of root, memory: test_volumes.py::test_a_file_in_an_empty_dir[memory-root-777]
  a 644 file of non-root, memory: test_volumes.py::test_a_file_in_an_empty_dir[memory-user-644]
  a 666 file of non-root, memory: test_volumes.py::test_a_file_in_an_empty_dir[memory-user-666]
  a 777 file of non-root, memory: test_volumes.py::test_a_file_in_an_empty_dir[memory-user-777]
