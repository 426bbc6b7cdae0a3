PYTHON ?= python3
PEERS ?= .peers/bin/python
PADDLE_TESTS ?= ../shared/paddle_tests
BIN := .venv/bin

.PHONY: demo test gpu lint stubs surface

# The build writes the surface as stubs.
.venv/.installed: pyproject.toml $(wildcard src/_oars/compat/surface/*)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@

demo: .venv/.installed
	$(BIN)/python -m oars examples/fit_spectrum.py

test: .venv/.installed
	$(BIN)/pytest --quiet --numprocesses auto

# PEERS is a Python with the CUDA builds of PyTorch and JAX.
gpu: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[cuda]'
	$(BIN)/python -c 'import oars; oars.set_device("gpu")'
	$(BIN)/pytest --quiet --numprocesses 4 tests/devices
	$(BIN)/pytest --quiet --numprocesses 4 tests/ops tests/engine/test_random_programs.py --place gpu
	for file in $(wildcard $(PADDLE_TESTS)/test_*.py); do $(BIN)/python -B -m oars $$file || exit; done
	$(BIN)/python benchmarks/gpu.py $(PEERS)

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/python tools/write_stubs.py --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pyright --pythonpath $(BIN)/python --level error examples

stubs: .venv/.installed
	$(BIN)/python tools/write_stubs.py

# PEERS is a Python with real Paddle.
surface:
	$(PYTHON) tools/compare_surface.py $(PEERS)
