PYTHON ?= python3
# TORCH=cpu installs PyTorch's CPU build. On Linux the default is its CUDA build, which is several GB.
TORCH ?=
BIN := .venv/bin

ifeq ($(TORCH),)
INSTALL := $(BIN)/python -m pip install
else
INSTALL := $(BIN)/python -m pip install --quiet uv && $(BIN)/uv pip install --python $(BIN)/python --torch-backend $(TORCH)
endif
INSTALL += $(if $(CI),--quiet) --constraint constraints.txt --editable

.PHONY: run test lint install setup

run: install
	$(BIN)/pcl run examples/news

# Without the last option, files with few tests would start last, and those are the slowest.
test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Only what pcl needs to run.
install: .venv/installed

# Also the extras and the development tools.
setup: .venv/installed-dev

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pcl needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
