PYTHON ?= python3
PYTHON_3_10 ?= python3.10
BIN := .venv/bin
BIN_3_10 := .venv/3.10/bin
PACKAGES := node_daemon agent_client sim_harness deploy waycairn
# These need no extra.
BASE_TESTS := tests/node_daemon tests/agent_client tests/test_commands.py tests/wheels/test_pilot.py tests/wheels/test_bases.py \
	$(patsubst %,tests/fleet/test_%.py,firmware keys mishaps operating serial) \
	$(patsubst %,tests/sim_harness/test_%.py,cleanup engines run_command task_group) \
	tests/sim_harness/test_stopping.py::test_a_background_job_ends_cleanly

.PHONY: demo test system-test test-3.10 lint bench check-install

demo: .venv/base
	$(BIN)/waycairn run example:contest

# The tests start hundreds of programs, which must not each compile the source where Python writes no bytecode.
test: .venv/dev
	$(BIN)/python -m compileall -q $(PACKAGES)
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m 'not system'

system-test: .venv/with-system-tools .venv/with-ros2
	$(BIN)/pytest -m system

# mypy also sees the code that these tests do not reach.
test-3.10: .venv/dev .venv/with-3.10
	$(BIN)/mypy --config-file tests/mypy-3.10.ini --python-executable $(BIN_3_10)/python
	$(BIN_3_10)/python -m compileall -q $(PACKAGES)
	$(BIN_3_10)/python -m pytest --numprocesses 3 --dist worksteal -m 'not system' $(BASE_TESTS)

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
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Waycairn needs Python 3.10 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/dev: .venv/base
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later: remove .venv, and make PYTHON=python3.11")'
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[sim,physics,dev]'
	@touch $@

.venv/with-system-tools: .venv/dev tests/system-tools.txt
	$(BIN)/pip install --quiet --disable-pip-version-check -r tests/system-tools.txt
	@touch $@

# The base install, made as for ROS 2 Humble and with the pip of Ubuntu 22.04.
.venv/with-3.10: pyproject.toml
	$(PYTHON_3_10) -m venv --system-site-packages .venv/3.10
	$(BIN_3_10)/pip install --quiet --disable-pip-version-check pip==22.0.2
	$(BIN_3_10)/pip install --quiet --disable-pip-version-check --editable '.[test]'
	@touch $@

# Where there are no such wheels, the tests of ROS 2 skip.
.venv/with-ros2: pyproject.toml tests/wheels/ros2.txt
	$(PYTHON) -m venv .venv/ros2
	-.venv/ros2/bin/pip install --quiet --disable-pip-version-check --editable '.[physics]' -r tests/wheels/ros2.txt && touch $@
