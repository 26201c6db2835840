PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
PYTEST := pytest -q --tb=short

.PHONY: demo docs test test-fast test-lab test-long lint lock wire
.NOTPARALLEL:

demo: $(VENV)/installed
	lab/install runtime
	@image=$$(mktemp) && trap 'rm -f $$image' EXIT && $(BIN)/python examples/make_image.py $$image && \
		$(SUDO) $(BIN)/podwright run --image-archive $$image examples/hello.yaml

test: test-fast test-lab

test-fast: lint
	$(BIN)/$(PYTEST) tests/unit

# One throwaway host at a time. docs/lab.md describes them.
test-lab: $(VENV)/installed
	lab/run --agent none -- $(PYTEST) tests/host
	lab/run -- $(PYTEST) tests/node
	lab/run --cluster -- $(PYTEST) tests/cluster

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

wire:
	$(BIN)/python -m grpc_tools.protoc -Isrc --python_out=src --pyi_out=src src/podwright/wire/*.proto
