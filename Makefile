PYTHON ?= python3
VENV ?= .venv
ASAN_VENV ?= .venv-asan
LOWEST_VENV ?= .venv-lowest
COMMA := ,
BIN := $(VENV)/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
BUILD_INPUTS := pyproject.toml setup.py $(wildcard $(addprefix src/cutline/_kernels/*.,pyx pxd pxi h))

.PHONY: demo test engines lint bench bench-scale coverage-study lowest asan

# A copy to build from, so that another environment's build leaves the checkout's alone.
define copy-source
rm -rf $(1)/source
mkdir $(1)/source
cp -R pyproject.toml setup.py MANIFEST.in README.md LICENSE src $(1)/source
find $(1)/source -name '*.so' -delete
endef

demo: $(VENV)/.installed
	$(BIN)/cutline evaluate examples/predictions.csv --truth visits --positive frequent \
		--score health --score finances --score boosted --by age_group --html report.html
	@echo; echo "Open report.html for the charts."

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 $(ARGS)

# Dask, Spark and PyTorch are large, so their tests skip until this has installed them.
engines: $(VENV)/.installed-engines

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

bench-scale: engines
	$(BIN)/python -m benchmarks.scale $(ARGS)

coverage-study: $(VENV)/.installed
	$(BIN)/python -m studies $(ARGS)

# Each dependency at its floor in pyproject.toml. The oldest releases have wheels for Python 3.11.
lowest: $(LOWEST_VENV)/bin/python
	$(call copy-source,$(LOWEST_VENV))
	sed -n '/^dependencies = /,/^]/s/ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml \
		| tee $(LOWEST_VENV)/floors.txt
	$< $(INSTALL) --requirement $(LOWEST_VENV)/floors.txt '$(LOWEST_VENV)/source[test]'
	$< -m pytest -o testpaths=tests $(ARGS)

# Linux and GCC. Python itself is not instrumented, so the runtime is preloaded, and with it the
# C++ library, whose exceptions it must intercept. pytest's usual capture would swallow a report.
# Chromium does not start with that runtime, and its shadow memory does not fit under a memory cap.
asan: $(ASAN_VENV)/bin/python
	$(call copy-source,$(ASAN_VENV))
	CFLAGS='-fsanitize=address -fno-omit-frame-pointer' LDFLAGS=-fsanitize=address \
		$< $(INSTALL) '$(ASAN_VENV)/source[test]'
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
		$< -m pytest tests --capture=sys --ignore=tests/test_packaging.py \
		--ignore=tests/api/test_engines.py --ignore-glob='*tensors.py' \
		--ignore=tests/report/test_report.py --ignore=tests/report/test_reader.py \
		--ignore=tests/report/test_print.py \
		--deselect=tests/data/test_limits.py::test_each_limit_refuses_within_two_gigabytes $(ARGS)

$(BIN)/python $(ASAN_VENV)/bin/python $(LOWEST_VENV)/bin/python:
	$(PYTHON) -m venv $(@:/bin/python=)

$(VENV)/.installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable .
	@touch $@

# The stem names extras, with commas between. Installing them compiles the package too.
$(VENV)/.installed-%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable '.[$*]'
	@touch $@ $(VENV)/.installed $(addprefix $(VENV)/.installed-,$(subst $(COMMA), ,$*))
