PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# Only the modules that are used get compiled, when they are first imported. So that must be kept.
export PYTHONDONTWRITEBYTECODE :=

.PHONY: demo test lint docs benchmark format

demo: .venv/installed
	$(BIN)/vicinal demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests build it too. Open site/index.html, or run `.venv/bin/mkdocs serve` to have search as well.
docs: .venv/installed-dev
	$(BIN)/python -m mkdocs build

format: .venv/installed-dev
	$(BIN)/ruff check --fix --exit-zero --quiet .
	$(BIN)/ruff format .

# make benchmark DATA=path/to/data
benchmark: .venv/installed-peers
	$(BIN)/python -m benchmarks.training_step $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

# DGL's own requirements would replace PyTorch.
.venv/installed-peers: benchmarks/requirements.txt .venv/installed-dev
	$(INSTALL) --requirement benchmarks/requirements.txt
	$(INSTALL) --no-deps dgl==1.1.3
	touch $@
