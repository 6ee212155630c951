BIN := .venv/bin
# An activated .venv is taken off PATH: its own uv would be deleted while it rebuilds that directory.
export PATH := $(subst $(CURDIR)/$(BIN):,,$(PATH))
UV := $(or $(shell PATH="$(PATH)"; command -v uv),.uv/bin/uv)
PYTHON_VERSION := $(shell cat .python-version)
# Each workflow job is a new process, so bytecode is compiled at install.
INSTALL_OPTIONS := --quiet --compile-bytecode --constraints envs/requirements.txt
INSTALL := $(UV) pip install --python $(BIN)/python $(INSTALL_OPTIONS)
# Expands to nothing if uv finds or downloads the interpreter, and otherwise stops make with one line.
REQUIRE_PYTHON = $(if $(shell $(UV) python find --no-project $(PYTHON_VERSION) 2> /dev/null \
	|| { UV_HTTP_RETRIES=0 $(UV) python install --no-bin $(PYTHON_VERSION) 2> /dev/null && echo installed; }),,\
	$(error Python $(PYTHON_VERSION) is not installed and uv could not download it. Install it and run make again))
# What `make install` installs: this checkout, a wheel or a git URL.
PACKAGE ?= .
# The directory of benchmark sets; missing ones are downloaded into it.
DATA ?= data

.PHONY: run install deep test test-slow test-slurm lint bench graph results

run: .venv/installed
	$(BIN)/snakemake --cores all

install: | $(UV)
	$(REQUIRE_PYTHON)
	$(UV) tool install --reinstall-package domainpath --python $(PYTHON_VERSION) $(filter-out --quiet,$(INSTALL_OPTIONS)) "$(PACKAGE)"

deep: .venv/installed-deep

# One BLAS thread for each test process, or they compete for the cores.
test: .venv/installed-test
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: .venv/installed-test
	$(BIN)/python -m pytest -q -m slow

test-slurm: .venv/installed-test
	$(BIN)/python -m pytest -q -m cluster

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

bench: .venv/installed-test .venv/installed-deep
	DOMAINPATH_DATA=$(DATA) $(BIN)/python benchmarks/run_all.py

# Rebuilds the papers' tables, and writes them into docs/results.md.
results: .venv/installed
	$(BIN)/snakemake --cores all --configfile config/papers.yaml --config data_dir=$(DATA)
	$(BIN)/python benchmarks/update_results.py papers

# Puts the demo's rule graph below the marker in docs/workflow.md.
graph: run
	sed '/^<!-- generated/q' docs/workflow.md > results/workflow.md
	{ echo '```mermaid'; $(BIN)/snakemake --rulegraph mermaid-js | grep -v '^\sstyle'; echo '```'; } >> results/workflow.md
	mv results/workflow.md docs/workflow.md

.uv/bin/uv:
	python3 -m pip install --quiet --target .uv --constraint envs/requirements.txt uv

.venv/installed: pyproject.toml envs/requirements.txt .python-version | $(UV)
	$(REQUIRE_PYTHON)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable ".[$*]"
	touch $@
