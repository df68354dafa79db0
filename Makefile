PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: example test test-slow docs lint generate pin

example: .venv/.has-simverdict config/data/sweep.csv
	$(BIN)/simverdict run config/config.yaml

test: .venv/.has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-slow: .venv/.has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m slow

# The manual as a site in site/, and the commands of its tutorials.
docs: .venv/.has-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 -m tutorial tests/workflow/test_manual.py

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports

# The schema, the settings page and the example study, all from the settings' one definition.
generate: .venv/.has-simverdict
	$(BIN)/python scripts/generate.py

pin: .venv/.has-dev
	$(BIN)/python -m pip list --format freeze --exclude simverdict --exclude pip > constraints.txt

config/data/sweep.csv: | .venv/.has-simverdict
	$(BIN)/python -c "import pathlib, simverdict.examples.erosion as e; e.write_data(pathlib.Path('config/data'))"

$(BIN)/python:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'simverdict needs Python 3.11 or later: make PYTHON=python3.12 ...')"
	$(PYTHON) -m venv .venv

.venv/.has-simverdict: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[$*]'
	@touch .venv/.has-simverdict .venv/.has-test $@
