PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
PYTEST := pytest -q --tb=short
CACHE := /var/cache/podwright-lab
MINUTES ?= 30
KILL ?= yes
FUZZ_SECONDS ?= 60
SEED ?= 0-999

.PHONY: deb demo docs fuzz test test-events-off test-docker test-fast test-lab test-long test-monitoring test-newest test-upstream lint lock simulate soak wire
.NOTPARALLEL:

demo: $(VENV)/installed
	lab/install runtime
	@image=$$(mktemp) && trap 'rm -f $$image' EXIT && $(BIN)/python examples/make_image.py $$image && \
		$(SUDO) $(BIN)/podwright run --image-archive $$image examples/hello.yaml

# docs/package.md describes it.
deb: $(VENV)/installed
	rm -f dist/podwright_*.deb
	$(BIN)/python deb/build.py dist

# docs/lab.md describes the suites and their hosts.
test: lint
	lab/suites

test-fast: lint
	$(BIN)/$(PYTEST) tests/unit tests/simulation

# SEED=n replays one run and prints it. docs/reliability.md has the rest.
simulate: $(VENV)/installed
	PYTHONPATH=tests $(BIN)/python -m simulation $(SEED)

# TARGETS="manifest spdy" chooses some. docs/limits.md has the rest.
fuzz: $(VENV)/installed
	$(BIN)/pip install --quiet atheris
	PYTHONPATH=tests $(BIN)/python -m fuzz --seconds $(FUZZ_SECONDS) $(TARGETS)

test-lab: $(VENV)/installed
	lab/suites --without fast

# With no pidfds and no runtime events, so that the relist alone must notice every change.
test-events-off: $(VENV)/installed
	LAB_AGENT_FLAGS=--runtime-events=false lab/suites cluster node

# The pod and cluster suites on real Docker, in the guest.
test-docker: $(VENV)/installed
	lab/run --timeout 3600 --runtime docker -- $(PYTEST) tests/node
	lab/run --timeout 10800 --runtime docker --cluster -- $(PYTEST) tests/cluster --ignore tests/cluster/test_claims.py

# What takes too long for every change: mostly the guest, and the Go kubelet in it.
test-long: test-events-off test-docker deb
	for version in $$(PYTHONPATH=tests $(BIN)/python -c 'from support.kubelets import VERSIONS; print(*VERSIONS)'); do \
		ls $(CACHE)/*-$$version/bin/kubelet || \
		$(SUDO) $(BIN)/python lab/conda-install $(CACHE)/kubelet-$$version kubernetes-node==$$version || exit; done
	$(BIN)/$(PYTEST) -m long tests/simulation/test_churn.py
	lab/run --agent none -- $(PYTEST) -m long tests/host
	lab/run -- $(PYTEST) -m long tests/node
	lab/install metrics
	lab/run --cluster -- $(PYTEST) -m long tests/cluster
	lab/run --cluster --agent none -- $(PYTEST) -m long tests/release
	lab/run --cluster --kubernetes 1.31.4 -- $(PYTEST) \
		$(patsubst %,tests/cluster/test_%.py,api_writes workloads deletion credentials continuity)
	lab/run --cluster --runtime docker --agent none -- $(PYTEST) -m long tests/docker
	lab/run --runtime docker28 --agent none -- $(PYTEST) -m long tests/docker/test_image_file_system.py
	lab/run --agent go -- $(PYTEST) -m long tests/guest/test_static_pod_identity.py
	lab/run --guest --agent none -- $(PYTEST) -m long tests/guest/test_upgraded_kubelets.py
	lab/run --cluster --guest --agent none -- $(PYTEST) -m long tests/guest/test_cgroups_like_go.py
	lab/run --cluster --guest -- $(PYTEST) -m long tests/guest/test_volume_takeover.py
	lab/run --cluster --packages nfs-common,nfs-kernel-server,open-iscsi,tgt,udev,multipath-tools -- \
		$(PYTEST) -m long tests/guest/test_network_volumes.py
	lab/run --cluster --guest -- $(PYTEST) -m long tests/guest/test_reboot.py tests/guest/test_systemd.py
	lab/run --guest --agent none -- $(PYTEST) -m long tests/guest/test_installed_service.py
	lab/run --cluster --agent none --packages apparmor -- $(PYTEST) -x -m long tests/guest/test_package.py
	lab/run --cluster --agent go -- $(PYTEST) -m long tests/guest/test_takeover.py
	for version in 1.31.4 1.33.4; do ls $(CACHE)/all-$$version/bin/kubeadm || $(SUDO) $(BIN)/python lab/conda-install \
		$(CACHE)/all-$$version $(patsubst %,kubernetes-%==$$version,server node client) coredns || exit; done
	lab/run --second-guest --runtime containerd2 --agent none -- \
		env OLDER_KUBERNETES=$(CACHE)/all-1.33.4/bin $(PYTEST) -x -m long tests/guest/test_kubeadm_cluster.py
	for binaries in $(CACHE)/all-1.31.4/bin 1.34.3 $(UPSTREAM); do \
		lab/run --cluster --guest --agent none --runtime containerd2 --kubernetes $$binaries -- \
		$(PYTEST) -m long tests/guest/test_takeover_by_version.py || exit; done
	lab/run --guest --agent none -- $(PYTEST) -m long tests/guest/test_go_http_exchanges.py
	lab/run --cluster --agent go -- $(PYTEST) -m long tests/guest/test_lab_guest.py

# What needs the control plane or the Go kubelet of 1.36 or later, from the directory UPSTREAM.
test-newest test-monitoring: NEWEST = --cluster --kubernetes $(or $(UPSTREAM),$(error Name the directory of binaries with UPSTREAM=DIR))
test-newest: $(VENV)/installed
	lab/run $(NEWEST) -- $(PYTEST) tests/newest/test_pods_on_newest_api.py tests/cluster/test_like_go.py
	lab/run $(NEWEST) --agent go --runtime containerd2 -- $(PYTEST) -m long tests/guest/test_go_scenarios.py
	lab/run $(NEWEST) --numa --runtime containerd2 --agent none -- $(PYTEST) -m long tests/guest/test_numa_like_go.py
	lab/run $(NEWEST) --guest --runtime containerd2 --agent none -- $(PYTEST) tests/newest/test_pod_features_takeover.py

# UPSTREAM must also hold metrics-server, and KUBE_PROMETHEUS names a copy of that project's repository.
test-monitoring: $(VENV)/installed
	lab/install metrics
	lab/run $(NEWEST) -- $(PYTEST) tests/newest/test_metrics_server.py
	lab/run $(NEWEST) --guest --runtime containerd2 --agent none -- \
		env KUBE_PROMETHEUS=$(KUBE_PROMETHEUS) $(PYTEST) -s tests/newest/test_dashboards_like_go.py

# UPSTREAM is a directory with Kubernetes' own suites and binaries, and FLAGS chooses cases. See docs/conformance.md.
test-upstream: $(VENV)/installed
	PYTHONPATH=$(CURDIR)/tests $(BIN)/python -m upstream $(or $(UPSTREAM),$(error Name the directory of binaries with UPSTREAM=DIR)) $(value FLAGS)

soak: $(VENV)/installed
	SOAK_MINUTES=$(MINUTES) SOAK_KILL=$(KILL) lab/run --cluster --alone -- $(PYTEST) -s tests/soak

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "podwright needs Python 3.11 or later. Name one with: make PYTHON=python3.11" >&2; exit 1; }
	lab/install python
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --require-hashes --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# The tables in docs/ that come from the code.
docs: $(VENV)/installed
	PYTHONPATH=tests $(BIN)/python -m support.generated_docs

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		--extra dev pyproject.toml --output-file requirements.lock
	uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		--constraint requirements.lock pyproject.toml --output-file requirements-runtime.lock

wire:
	$(BIN)/python -m grpc_tools.protoc -Isrc --python_out=src --pyi_out=src src/podwright/wire/*.proto
