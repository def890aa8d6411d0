PYTHON ?= python3
BIN := .venv/bin
CPU_TORCH ?= https://download.pytorch.org/whl/cpu

.NOTPARALLEL:
.PHONY: demo test setup cpu-torch

demo: cpu-torch setup
	$(BIN)/simgap run quickstart $(if $(REAL),--real "$(REAL)")

test: setup .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

setup: .venv/installed
	$(BIN)/python tools/install_llvm.py

# On Linux, the usual torch brings gigabytes of CUDA libraries. If this fails, `setup` installs that.
cpu-torch: | $(BIN)/python
	-test "$$(uname)" != Linux -o -e .venv/installed || command -v nvidia-smi >/dev/null || \
	    $(BIN)/python -m pip install --quiet --retries 1 --index-url "$(CPU_TORCH)" torch torchvision

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@# Two references for the tests. The first's OpenCV would replace the headless one, and the
	@# second's C++ has to be generated again for this Python.
	$(BIN)/python -m pip install --quiet --no-deps tidecv
	CYTHON_FORCE_REGEN=1 $(BIN)/python -m pip install --quiet --no-build-isolation pydensecrf2
	touch $@
