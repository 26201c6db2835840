"""Reading YAML and JSON as Kubernetes reads them, for manifests, configuration files and kubeconfigs."""
