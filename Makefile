VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALLED := .venv/installed
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python \
	$(if $(PIP_FIND_LINKS),--find-links "$(PIP_FIND_LINKS)")
RELEASE := .release/$(BIN)/practica
LAYERS := transforms features models reports orchestration
# A third process keeps two cores busy while tests wait for servers.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

.PHONY: demo test quick lint wheel bench install pins

demo: $(INSTALLED)
	$(BIN)/practica demo

test: $(INSTALLED)
	@# The tests start many commands, and each would compile these where Python may not save that.
	$(BIN)/python -m compileall -q practica $(LAYERS)
	$(PYTEST)

quick: $(INSTALLED)
	$(PYTEST) -m "not slow"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/check_layers.py
	@# mypy cannot follow setuptools' package mapping, so it is shown the installed layout.
	rm -rf .typecheck && mkdir -p .typecheck/practica
	cd .typecheck/practica && ln -s ../../practica/*.py ../../practica/study $(addprefix ../../,$(LAYERS)) .
	cd .typecheck && ../$(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache -p practica

wheel: $(INSTALLED)
	$(BIN)/python .ci/check_install.py

bench: $(INSTALLED) $(RELEASE)
	$(UV_INSTALL) lightgbm
	RELEASE=$(abspath $(RELEASE)) $(BIN)/python benchmarks/studies.py
	RELEASE=$(abspath $(RELEASE)) $(BIN)/python benchmarks/advice.py
	$(BIN)/python benchmarks/questions.py
	$(BIN)/python benchmarks/sources.py
	$(BIN)/python benchmarks/history.py
	$(BIN)/python benchmarks/trees.py 2027
	$(BIN)/python benchmarks/trees.py 2027 boosting
	$(BIN)/python benchmarks/peers.py
	$(BIN)/python benchmarks/omop.py
	$(if $(MIMIC),$(BIN)/python benchmarks/mimic.py $(MIMIC))

# Release 0.1.0, in an environment of its own. It runs on Python 3.11 to 3.13.
RELEASE_PYTHON ?= python3.13
$(RELEASE):
	mkdir -p .release && git archive b30a340 | tar -x -C .release
	$(MAKE) -C .release install PYTHON=$(RELEASE_PYTHON)
	cd .release && $(BIN)/python -m compileall -q practica $(LAYERS)

install: $(INSTALLED)

# torch's GPU libraries are left unpinned, so that a CPU build of it needs none of them.
pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --upgrade --python-version $(VERSION) --no-header --no-annotate \
		--all-extras pyproject.toml --output-file requirements.txt
	grep -Ev '^(nvidia|cuda|triton)' requirements.txt > .pins && mv .pins requirements.txt

$(BIN)/uv: .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet uv

$(INSTALLED): $(BIN)/uv requirements.txt pyproject.toml
	$(UV_INSTALL) --compile-bytecode --requirement requirements.txt
	$(UV_INSTALL) --no-deps --editable .
	$(BIN)/python -m compileall -q practica $(LAYERS)
	touch $@
