VENV ?= .venv
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := $(VENV)/Scripts
else
PYTHON ?= python3
BIN := $(VENV)/bin
endif

.PHONY: reproduce replication extended trainers test test-slow lint check-wheel bench bench-accuracy bench-load bench-reading

reproduce: $(VENV)/.with-run
	$(BIN)/pspunn reproduce --out results/paper

# Without a network: make extended UCI_COPIES=FOLDER
replication extended trainers: $(VENV)/.with-run
	$(BIN)/pspunn run experiments/$@.toml --out results/$@ $(if $(UCI_COPIES),--uci-copies "$(UCI_COPIES)")

test: $(VENV)/.with-test
	$(BIN)/pytest -q -n auto -m "not slow"

test-slow: $(VENV)/.with-test
	$(BIN)/pytest -q -n auto -m slow

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: $(VENV)/pyvenv.cfg
	PYTHON=$(abspath $(BIN)/python) bash .ci/check-wheel

bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks.speed

bench-accuracy: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks.accuracy $(DATA)

bench-load: $(VENV)/.with-run
	$(BIN)/python -m benchmarks.load

bench-reading: $(VENV)/.with-run
	$(BIN)/python -m benchmarks.reading

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-run: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -c "import pathlib; pathlib.Path('$@').touch()"

$(VENV)/.with-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -c "import pathlib; pathlib.Path('$@').touch()"
