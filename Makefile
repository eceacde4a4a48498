PYTHON ?= python3
BIN := .venv/bin
# The editable install links each source file, so a file that comes or goes needs a new one.
SOURCES := $(shell find auditor connectors reports -type f -not -path '*/__pycache__/*' | sort | cksum | cut -d' ' -f1)
INSTALLED := .venv/installed-$(SOURCES)

.PHONY: demo test lint install constraints

demo: $(INSTALLED)
	$(BIN)/afterdelete demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

# Needs uv.
constraints:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade --quiet \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]' \
		--config-settings editable_mode=strict
	@rm -f .venv/installed-*
	@touch $@
