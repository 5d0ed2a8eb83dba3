PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test system-test lint bench check-install

demo: .venv/base
	$(BIN)/waycairn run example:contest

# The tests start hundreds of programs, which must not each compile the source where Python writes no bytecode.
test: .venv/dev
	$(BIN)/python -m compileall -q node_daemon agent_client sim_harness deploy waycairn
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m 'not system'

system-test: .venv/dev .venv/with-ros2
	$(BIN)/pytest -m system

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m tests.bench

check-install:
	PYTHON=$(PYTHON) sh tests/check-install.sh

.venv/base: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Waycairn needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/dev: .venv/base
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[sim,physics,dev]'
	@touch $@

# Where there are no such wheels, the tests of ROS 2 skip.
.venv/with-ros2: pyproject.toml tests/wheels/ros2.txt
	$(PYTHON) -m venv .venv/ros2
	-.venv/ros2/bin/pip install --quiet --disable-pip-version-check --editable '.[physics]' -r tests/wheels/ros2.txt && touch $@
