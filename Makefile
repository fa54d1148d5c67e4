PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-stack test-pod quick lint collector bench install requirements clean

demo: .venv/.installed
	$(BIN)/fleetdiff demo

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

test-stack: .venv/.installed-dev
	$(BIN)/python -m tests.stack tests/stack/test_stack.py

test-pod: .venv/.installed-dev
	FLEETDIFF_TEST_GUEST="$(GUEST)" $(BIN)/python -m tests.stack tests/stack/test_pod.py

quick: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not server and not slow"

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

collector:
	PYTHONPATH=collector $(PYTHON) -m fleetdiff_collector.archive dist/fleetdiff-collector.pyz

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks $(BENCH)

install: .venv/.installed

requirements:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev pyproject.toml -o requirements-dev.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		-c requirements-dev.txt pyproject.toml -o requirements.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		-c requirements-dev.txt --extra bench pyproject.toml -o requirements-bench.txt

clean:
	rm -rf .venv .tools dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fleetdiff needs Python 3.11 or later; set PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/.installed: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt -e .
	touch $@

.venv/.installed-dev: requirements-dev.txt .venv/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

.venv/.installed-bench: requirements-bench.txt .venv/.installed-dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements-bench.txt
	touch $@
