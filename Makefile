# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
COMMA = ,

.PHONY: run test lint lowest bench generated pins

run: $(VENV)/.run  ## Serve on 127.0.0.1:8000. ARGS="--port 9000" goes to `scoreline serve`.
	$(BIN)/scoreline serve $(ARGS)

test: $(VENV)/.test  ## ARGS goes to pytest.
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.test  ## Style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lowest: $(BIN)/uv  ## The smoke test, on the lowest versions that pyproject.toml allows.
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct --editable .
	$(VENV)/lowest/bin/python -m scripts.smoke

bench: $(VENV)/.bench  ## ARGS goes to `python -m benchmarks`.
	$(BIN)/python -m benchmarks $(ARGS)

generated: $(VENV)/.test  ## Rewrite the OpenAPI file and the docs that derive from declarations.
	$(BIN)/python -m scripts.generate

pins: $(BIN)/uv  ## Pin what pyproject.toml asks for. ARGS=--upgrade moves the existing pins too.
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--fork-strategy fewest --no-annotate --custom-compile-command "make pins" --output-file constraints.txt $(ARGS)

$(VENV)/.run: PROJECT = .
$(VENV)/.test: PROJECT = .[cluster,delta,sql,test]
$(VENV)/.bench: PROJECT = .[cluster,delta,sql,test,bench$(if $(shell command -v $(CXX)),$(COMMA)bench-compiled)]
$(VENV)/.run $(VENV)/.test $(VENV)/.bench: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing $(PROJECT) into $(VENV)"
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable "$(PROJECT)"
	@touch $@

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
