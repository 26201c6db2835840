VENV := .venv
BIN := $(VENV)/bin

.PHONY: wire
wire:  ## Regenerate the message classes from src/podwright/wire/*.proto.
	$(BIN)/python -m grpc_tools.protoc -Isrc --python_out=src --pyi_out=src src/podwright/wire/*.proto
