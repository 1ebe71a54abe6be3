PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# These two settings hold back the peers' BLAS.
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE
BENCH_OPTIONS = benchmarks -q --benchmark-quiet

.PHONY: demo test lint docs gallery check-install bench gpu-check gpu-test gpu-bench

demo: $(VENV)/installed
	$(BIN)/python examples/quickstart.py

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -q -n auto --dist worksteal $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/installed-dev
	$(BIN)/mkdocs build --strict --quiet

gallery: $(VENV)/installed-dev
	$(BIN)/python examples/gallery.py
	cp $$(sed -n 's|.*(gallery/\(.*\))|output/\1|p' docs/gallery.md) docs/gallery/
	$(BIN)/python -m benchmarks.chart

check-install:
	.ci/check-install $(PYTHON) wheel
	.ci/check-install python3.15 git

bench: $(VENV)/installed-bench
	$(BENCH) $(BIN)/python -m pytest $(BENCH_OPTIONS) $(ARGS)

# These install nothing: they use the packages that $(PYTHON) has, and mlxp from this folder.
gpu-check: gpu-test gpu-bench
gpu-test gpu-bench: export PYTHONPATH := $(CURDIR):$(CURDIR)/kernels$(if $(PYTHONPATH),:$(PYTHONPATH))

gpu-test:
	$(PYTHON) -m mlxp
	$(PYTHON) -c "import mlxp; mlxp.set_backend('cupy')"
	$(PYTHON) -m pytest -q -n auto --maxprocesses=12 --dist worksteal --backend=cupy

gpu-bench:
	$(BENCH) $(PYTHON) -m pytest $(BENCH_OPTIONS) --backend=cupy -k "real-1m or 512" $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
