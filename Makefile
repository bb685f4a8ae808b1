PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test setup bench

demo: .venv/core
	$(BIN)/python -m lib simulate --out demo/data
	$(BIN)/python -m lib run --data demo/data --work demo/work --out demo/submission.csv

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

setup: .venv/all

bench: setup
	$(BIN)/python -m benchmarks.commands

# A .venv that an unfit Python made is replaced, so that a retry with another PYTHON does use it.
.venv/core: requirements.txt
	@{ $(BIN)/python .ci/check_python.py && $(BIN)/pip --version; } >/dev/null 2>&1 || \
		{ $(PYTHON) .ci/check_python.py && $(PYTHON) -m venv --clear .venv; }
	@echo "Installing into .venv. On Linux, torch's default build is a 3 GB download; README.md shows a smaller one."
	$(BIN)/pip install -r requirements.txt
	touch $@

.venv/all: requirements-dev.txt .venv/core
	$(BIN)/pip install -r requirements-dev.txt
	touch $@
