# Every target sets up what it needs in .venv. Only Python 3.11+, make and a C++20 compiler are
# assumed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

CPP_FILES := $(wildcard cpp/*/*.cpp cpp/*/*.cc cpp/*/*.h)
BUILD_INPUTS := $(CPP_FILES) CMakeLists.txt pyproject.toml
CORE_TESTS := tests/core tests/effects/test_exactness.py tests/models tests/solvers $(wildcard tests/data/test_csv*.py)
PYTEST := pytest --quiet --numprocesses auto --maxprocesses 4
WERROR ?= OFF
SECONDS ?= 600
ONLY ?= not sweep and not growth

.PHONY: build demo check test lint format bench sanitize fuzz clean
build: .venv/built-native

.venv/created:
	$(PYTHON) -m venv .venv
	pip install --quiet --upgrade "pip>=25.1"
	touch $@

.venv/group-%: pyproject.toml .venv/created
	pip install --quiet --group $*
	touch $@

# "native" is this machine's best instruction level. "all" is every level, and the C++ tests.
# Both use one build folder, so neither compiles again what the other has.
.venv/built-%: $(BUILD_INPUTS) .venv/group-build
	@echo "Compiling the core. The first time takes a minute or two."
	rm -f .venv/built-*
	pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build/release \
		-Ccmake.define.LINEAL_WERROR=$(WERROR) -Ccmake.define.LINEAL_LEVELS=$* \
		-Ccmake.define.LINEAL_TESTS=$(if $(filter all,$*),ON,OFF)
	touch .venv/built-native $@

.PRECIOUS: .venv/group-%

demo: build
	lineal fit examples/auto.csv "mpg ~ cylinders + displacement + horsepower + weight + acceleration"

# The edit loop. TESTS selects files or folders.
check: build .venv/group-test
	$(PYTEST) $(TESTS)

# Everything runs at the best instruction level, and the core's tests at each other level too.
test: .venv/built-all .venv/group-test
	for level in $$(python -c "from lineal._core import LEVELS; print(*LEVELS)"); do \
		build/release/tests_$$level || exit 1; \
	done
	$(PYTEST)
	for level in $$(python -c "from lineal._core import LEVELS; print(*LEVELS[1:])"); do \
		echo "Instruction level $$level"; \
		LINEAL_ISA=$$level $(PYTEST) $(CORE_TESTS) || exit 1; \
	done

lint: build .venv/group-test .venv/group-lint
	ruff check .
	ruff format --check .
	mypy
	@clang-format --dry-run --Werror $(CPP_FILES)

format: .venv/group-lint
	ruff check --quiet --fix-only .
	ruff format .
	@clang-format -i $(CPP_FILES)

# Those two variables, where a machine sets them, hold NumPy back. ONLY selects cases by name.
bench: .venv/built-all .venv/group-test .venv/group-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE pytest benchmarks --quiet -k "$(ONLY)"

# The thread sanitizer can neither start threads after a fork nor load Polars.
sanitize: build .venv/group-test
	tools/sanitize.sh address,undefined $(CORE_TESTS) tests/effects
	tools/sanitize.sh thread tests/core tests/effects/test_exactness.py tests/data/test_csv_records.py -k "not nist and not forked"

# Needs clang and its libFuzzer.
fuzz: .venv/group-build
	tools/fuzz.sh $(SECONDS)

clean:
	rm -rf .venv build dist benchmarks/data
