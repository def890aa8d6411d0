PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test setup

demo: setup
	$(BIN)/simgap run quickstart $(if $(REAL),--real "$(REAL)")

test: setup .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

setup: .venv/installed
	$(BIN)/python tools/install_llvm.py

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
