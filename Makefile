PYTHON ?= python3
PEERS ?= .peers/bin/python
SHARED ?= ../shared
PADDLE_TESTS ?= $(SHARED)/paddle_tests
CLIENTS := $(SHARED)/clients
BIN := .venv/bin

.PHONY: demo test test-numpy1 test-openmpi test-cupy clients clients-science clients-vision \
	clients-ocr clients-language gpu onnx windows frozen lint reference stubs surface sweep exports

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

.envs/numpy1/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable . 'numpy==1.26.*' mpmath pytest pytest-xdist
	touch $@

# What rests on NumPy: the references of all ops, and exchange with arrays and files.
test-numpy1: .envs/numpy1/.installed
	$(<D)/bin/pytest --quiet --numprocesses auto -k 'not test_table or test_values_and_dtypes' \
		tests/ops/test_table.py tests/ops/test_zero_dim.py tests/ops/test_random.py tests/methods \
		tests/engine/test_storage_dtypes.py tests/formats/test_checkpoints.py

# Open MPI 5, from conda-forge. It needs `micromamba`.
.envs/openmpi/.installed: pyproject.toml
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --override-channels \
		--channel conda-forge python=3.11 openmpi=5 mpi4py pip
	$(@D)/bin/pip install --quiet --editable . pytest
	touch $@

# Open MPI refuses to run as root, as in a container, without those two variables.
test-openmpi: .envs/openmpi/.installed
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		$(<D)/bin/pytest --quiet tests/distributed tests/training/test_ranks.py

.envs/cupy/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --editable . 'cupy-cuda12x>=14.3' pytest
	touch $@

# The real CuPy, over a mock of the driver. It needs no GPU.
test-cupy: .envs/cupy/.installed
	$(<D)/bin/pytest --quiet tests/driver

clients: clients-science clients-vision clients-ocr clients-language

# Its requirements are complete, and override some libraries' caps.
.envs/science/.installed: pyproject.toml $(CLIENTS)/requirements-science.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-deps -r $(CLIENTS)/requirements-science.txt
	$(@D)/bin/pip install --quiet --editable .
	touch $@

clients-science: .envs/science/.installed
	$(<D)/bin/python -B -m oars $(CLIENTS)/check_ppsci.py
	$(<D)/bin/python -B -m oars $(CLIENTS)/check_small_clients.py

# This Python runs real Paddle, and with `-m oars` it runs oars.
.envs/vision/.installed: pyproject.toml $(CLIENTS)/requirements-vision.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable . paddlepaddle==3.3.1 \
		-r $(CLIENTS)/requirements-vision.txt
	touch $@

# REPOS is a folder that holds PaddleClas, PaddleSeg and PaddleDetection.
clients-vision: VISION = $(abspath .envs/vision/bin)/python
clients-vision: ZOO = $(VISION) -B $(CLIENTS)/zoo.py --python $(VISION) --oracle $(VISION) \
	--repos $(abspath $(REPOS))
clients-vision: .envs/vision/.installed
	$(if $(REPOS),,$(error set REPOS to the folder of PaddleClas, PaddleSeg and PaddleDetection))
	for suite in clas seg det; do \
		$(VISION) -B $(CLIENTS)/suite_pipeline.py $$suite --python $(VISION) \
			--repos $(abspath $(REPOS)) || exit; \
	done
	$(ZOO) clas
	$(ZOO) seg
	$(ZOO) det picodet_s_320_coco_lcnet yolox_nano ppyolo_mbv3_small ssdlite_mobilenet_v3_small
# Its training loss samples anchors at random, so not even Paddle repeats its own record of that.
	$(ZOO) det faster_rcnn_r34_fpn_1x --checks detect,predictor,export

# As that one, with what all of PaddleX's pipelines for images need.
.envs/ocr/.installed: pyproject.toml $(CLIENTS)/requirements-paddleocr.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-deps -r $(CLIENTS)/requirements-paddleocr.txt
	$(@D)/bin/pip install --quiet --editable . paddlepaddle==3.3.1 'paddlex[ocr,cv]'
	touch $@

# Stand-ins for the official models, and real Paddle's results with them.
.envs/ocr/models/.recorded: .envs/ocr/.installed .envs/vision/.installed $(wildcard tools/pipelines/*.py)
	$(if $(REPOS),,$(error set REPOS to the folder that holds PaddleDetection))
	.envs/vision/bin/python -B tools/pipelines/export_models.py $(@D) \
		--detection $(REPOS)/PaddleDetection
	$(<D)/bin/python -B tools/pipelines/export_models.py $(@D)
	$(<D)/bin/python -B tools/pipelines/check_pipelines.py $(@D) --record
	touch $@

clients-ocr: .envs/ocr/models/.recorded
	.envs/ocr/bin/python -B -m oars $(CLIENTS)/check_paddleocr.py
	.envs/ocr/bin/python -B -m oars tools/pipelines/check_pipelines.py $(<D)

# PaddleNLP and PaddleFormers each get an environment, with real Paddle for the records.
LANGUAGE := paddlenlp paddleformers

$(LANGUAGE:%=.envs/%/.installed): .envs/%/.installed: pyproject.toml $(CLIENTS)/requirements-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-deps -r $(CLIENTS)/requirements-$*.txt
	$(@D)/bin/pip install --quiet --editable . paddlepaddle==3.3.1
	touch $@

.envs/%/records/.recorded: .envs/%/.installed tools/architectures/compare.py tools/architectures/%.toml
	$(<D)/bin/python -B tools/architectures/compare.py $* $(@D) --record
	touch $@

# The checks download two small models from Hugging Face.
clients-language: $(LANGUAGE:%=.envs/%/records/.recorded)
	for library in $(LANGUAGE); do \
		python=.envs/$$library/bin/python; \
		$$python -B -m oars $(CLIENTS)/check_$$library.py || exit; \
		$$python -B -m oars tools/architectures/compare.py $$library .envs/$$library/records || exit; \
	done

.envs/paddle2onnx/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet paddlepaddle==3.3.1 onnx onnxruntime packaging setuptools
	$(@D)/bin/pip install --quiet --no-deps paddle2onnx==2.1.0
	touch $@

# What oars exports, in real Paddle and through paddle2onnx.
exports: .venv/.installed .envs/paddle2onnx/.installed
	$(BIN)/python tools/compare_exports.py .envs/paddle2onnx/bin/python

# PEERS is a Python with the CUDA builds of PyTorch and JAX.
gpu: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[cuda]' nvidia-cudnn-cu12
	$(BIN)/python -c 'import oars; oars.set_device("gpu")'
	$(BIN)/pytest --quiet --numprocesses 4 tests/devices
	$(BIN)/pytest --quiet --numprocesses 4 tests/ops tests/engine/test_random_programs.py --place gpu
	for file in $(wildcard $(PADDLE_TESTS)/test_*.py); do $(BIN)/python -B -m oars $$file || exit; done
	$(BIN)/python benchmarks/gpu.py $(PEERS)

# Every sample, dtype and opset of the op table, and real models, in ONNX Runtime.
onnx: .venv/.installed
	OARS_ONNX_SWEEP=1 $(BIN)/pytest --quiet --numprocesses auto tests/onnx

# Windows' own Python, from conda-forge, under Wine. It needs `wine` and `micromamba`.
WINDOWS := .envs/windows
# Wine 8's C runtime lacks functions that NumPy calls, so Microsoft's own is used.
WINE_SETTINGS := WINEPREFIX=$(abspath $(WINDOWS))/prefix WINEDEBUG=-all \
	WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe=d'
# Under Wine, Python cannot start if its output is a file, so that goes through a pipe.
WINDOWS_PYTHON := PYTHONPATH=$(abspath src) OARS_JIT=always $(WINE_SETTINGS) \
	bash -o pipefail -c 'wine "$$@" </dev/null 2>&1 | cat' - $(WINDOWS)/python/python.exe

# Recent builds of safetensors need bcryptprimitives.dll, which Wine 8 lacks.
$(WINDOWS)/.installed: pyproject.toml
	rm -rf $(@D)
	CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix $(abspath $(@D))/python \
		--platform win-64 --channel conda-forge python=3.11
	$(PYTHON) -m pip install --quiet --no-compile --target $(@D)/python/Lib/site-packages \
		--platform win_amd64 --python-version 3.11 --only-binary :all: \
		'.[examples]' colorama mpmath pytest safetensors==0.4.2
	$(WINE_SETTINGS) wine winecfg -v win10
	touch $@

windows: $(WINDOWS)/.installed
	$(WINDOWS_PYTHON) -m oars doctor
	for file in $(wildcard $(PADDLE_TESTS)/test_*.py); do $(WINDOWS_PYTHON) -B -m oars $$file || exit; done
	$(WINDOWS_PYTHON) -m oars examples/fit_spectrum.py
	$(WINDOWS_PYTHON) -m oars examples/digits_cnn.py
	$(WINDOWS_PYTHON) -m oars examples/pinn_burgers.py $(WINDOWS)/burgers.png
	mkdir -p $(WINDOWS)/model && cp tests/export/fixtures/images.[jp]* $(WINDOWS)/model
	$(PYTHON) -m zipfile --extract tests/export/fixtures/images.npz $(WINDOWS)/inputs
	$(WINDOWS_PYTHON) -m oars examples/run_model.py $(WINDOWS)/model $(WINDOWS)/inputs/x0.npy
	$(WINDOWS_PYTHON) -m pytest --quiet tests/engine tests/data/test_spawning.py \
		tests/utils/test_open_files.py tests/cli/test_switch.py

.envs/frozen/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet . pyinstaller pytest
	touch $@

# Builds programs with PyInstaller, and runs them.
frozen: .envs/frozen/.installed
	$(<D)/bin/pip install --quiet --no-deps --force-reinstall .
	$(<D)/bin/pytest --quiet tests/compat/test_frozen.py

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/python tools/write_stubs.py --check
	$(BIN)/python tools/write_coverage.py --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pyright --pythonpath $(BIN)/python --level error examples

reference: .venv/.installed
	$(BIN)/python tools/write_reference.py docs/reference

stubs: .venv/.installed
	$(BIN)/python tools/write_stubs.py
	$(BIN)/python tools/write_coverage.py

# PEERS is a Python with real Paddle.
surface:
	$(PYTHON) tools/compare_surface.py $(PEERS)

# PADDLES lists Pythons with real Paddle: any of 1.8, 2.6 and 3.3.
sweep: PADDLES ?= $(PEERS)
sweep: .venv/.installed
	for python in $(PADDLES); do $$python -B tools/sweep/record.py || exit; done
	for python in $(PADDLES); do $$python -B tools/operator_fixtures.py || exit; done
	OARS_SWEEP=1 $(BIN)/pytest --quiet tests/export/test_sweep.py tests/export/test_network_operators.py
