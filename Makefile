PYTHON ?= python3
BIN := .venv/bin
# The editable install links each source file, so a file that comes or goes needs a new one.
SOURCES := $(shell find auditor connectors memory reports -type f -not -path '*/__pycache__/*' -not -name '*.so' | sort | cksum | cut -d' ' -f1)
WORKFLOWS := $(wildcard .github/workflows/*.yml) examples/workflows/deletion-pr.yml examples/workflows/nightly.yml
INSTALLED := .venv/installed-$(SOURCES)
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

.PHONY: demo test test-quick lint lint-workflows install constraints

demo: $(INSTALLED)
	$(BIN)/afterdelete demo

test: $(INSTALLED) .venv/with-paraphrases
	$(PYTEST)

test-quick: $(INSTALLED)
	$(PYTEST) --quick -rfE

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs actionlint, and uses shellcheck if that is installed.
lint-workflows: $(INSTALLED)
	actionlint $(WORKFLOWS)
	$(BIN)/zizmor --offline --quiet action.yml $(WORKFLOWS)
	$(BIN)/check-jsonschema --builtin-schema vendor.github-actions action.yml
	$(BIN)/check-jsonschema --builtin-schema vendor.gitlab-ci examples/workflows/gitlab-ci.yml

install: $(INSTALLED)

# Needs uv.
constraints:
	uv pip compile pyproject.toml --extra dev --extra paraphrases --universal --python-version 3.11 --upgrade --quiet \
		--no-header --no-annotate --output-file constraints.txt
	sed -i.old -E '/^(cuda|nvidia|triton)/d' constraints.txt && rm constraints.txt.old

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Apart from the rest, because it brings PyTorch.
.venv/with-paraphrases: constraints.txt | $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt sentence-transformers
	@touch $@

$(INSTALLED): pyproject.toml setup.py constraints.txt $(wildcard connectors/fast_path/*.[ch]) | $(BIN)/pip
	@echo "Installing into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]' \
		--config-settings editable_mode=strict
	@# Every worker would otherwise compile the source again where Python may not cache it.
	$(BIN)/python -m compileall -q build
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -c 'from afterdelete.reports import html; list(html.compile_templates())'
	@rm -f .venv/installed-*
	@touch $@
