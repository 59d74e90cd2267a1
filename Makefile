PYTHON ?= python3
BIN = .venv/bin
# Without cached bytecode, every start of hicupy-cc compiles the package again.
unexport PYTHONDONTWRITEBYTECODE

test: lint
	$(BIN)/pytest -n auto

lint: .venv/with-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# PyCUDA builds from source. Where it cannot, the cpu back end replays the kernels.
demo: .venv/with-hicupy
	$(BIN)/hicupy run examples/heat.c
	@backend=cpu; \
	if [ -n "$$($(BIN)/python -c 'from hicupy.backends.targets import gpu_arch; print(gpu_arch())')" ]; then \
	    if $(BIN)/python -c 'import pycuda.driver' 2>/dev/null || $(BIN)/pip install -q -e '.[cuda]'; \
	    then backend=cuda; \
	    else echo "PyCUDA could not be installed, so verify uses the cpu back end" >&2; fi; \
	fi; \
	set -x; $(BIN)/hicupy verify --backend $$backend examples/heat.c

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-hicupy: setup.cfg pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

.venv/with-tests: setup.cfg pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e '.[test]'
	@touch $@ .venv/with-hicupy

clean:
	rm -rf .venv .tox build dist *.egg-info .mypy_cache .ruff_cache .pytest_cache .hypothesis

.PHONY: test lint demo clean
