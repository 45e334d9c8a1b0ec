PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest install

demo: install
	$(BIN)/python run_recbole_poi.py --model=MTPR --dataset=demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

# With the oldest numpy and pandas that the package takes, under which stock RecBole runs too.
test-oldest: .venv-oldest/installed
	OMP_NUM_THREADS=1 .venv-oldest/bin/pytest -q -n auto --maxprocesses 4 \
		tests/test_stock_recbole.py tests/test_format_1.py tests/data tests/sources tests/serving/test_recommend.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	$(BIN)/recbole-poi compile
	touch $@

.venv-oldest/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-oldest
	grep -vE '^(numpy|pandas)==' constraints.txt > .venv-oldest/constraints.txt
	.venv-oldest/bin/pip install -q -c .venv-oldest/constraints.txt -e . numpy==1.26.4 pandas==2.2.3 pytest pytest-xdist hypothesis
	touch $@
