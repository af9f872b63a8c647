PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install demo test lint parity test-hub

install: $(VENV)/.installed

demo: install
	$(BIN)/lvae demo $(ARGS)

test: install
	$(BIN)/pytest -m "not hub" -n 2 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two download pretrained models, and compile as users' runs do.
parity: $(VENV)/.parity
	JAX_DISABLE_MOST_OPTIMIZATIONS=0 $(BIN)/pytest tests/parity $(ARGS)

test-hub: install
	JAX_DISABLE_MOST_OPTIMIZATIONS=0 $(BIN)/pytest -m hub $(ARGS)

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable ".[dev]"
	@touch $@

$(VENV)/.parity: $(VENV)/.installed
	$(INSTALL) --editable ".[dev,parity]"
	@touch $@
