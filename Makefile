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
	$(BIN)/pytest

setup: .venv/all

bench: setup
	$(BIN)/python -m benchmarks.commands

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

.venv/all: requirements-dev.txt .venv/core
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
