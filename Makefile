PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint stubs

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@

demo: .venv/.installed
	$(BIN)/python -m oars examples/fit_spectrum.py

test: .venv/.installed
	$(BIN)/pytest --quiet --numprocesses auto

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/python tools/write_stubs.py --check
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: .venv/.installed
	$(BIN)/python tools/write_stubs.py
