VENV ?= .venv
BIN := $(VENV)/bin
LINKS := build/typing/glassrl

.PHONY: quick test lint types wheel-check

quick: $(VENV)/.installed
	$(BIN)/glassrl bench quick --out runs/quick

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy can't follow the folder mapping in setup.cfg, so it reads the source through links.
types: $(VENV)/.installed-dev
	mkdir -p $(LINKS)
	for folder in agents baselines benchmarks wrappers; do ln -sfn $(CURDIR)/$$folder $(LINKS)/$$folder; done
	cd $(LINKS)/.. && $(abspath $(BIN))/mypy --config-file $(CURDIR)/pyproject.toml -p glassrl

# The wheel goes first on the path, so that only its dependencies come from the environment.
wheel-check: $(VENV)/.installed-dev
	set -e; place=$$(mktemp -d); trap 'rm -rf $$place' EXIT; \
	$(BIN)/python -m build --outdir $$place . >/dev/null; \
	$(BIN)/pip install --quiet --no-deps --target $$place/site $$place/*.whl; \
	cd $$place && PYTHONPATH=$$place/site $(abspath $(BIN))/python $(CURDIR)/.ci/check_install.py $$place/site

$(BIN)/pip:
	python3 -m venv $(VENV)

$(VENV)/.installed: setup.cfg constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

# Box2D has no wheel, and its build runs swig without asking pip for it.
$(VENV)/.installed-dev: setup.cfg constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet setuptools swig
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pip install --quiet -c constraints.txt --no-build-isolation box2d-py
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/.installed
