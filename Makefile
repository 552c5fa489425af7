# Some libraries have no wheels for newer Pythons, so the one in .python-version is preferred.
WANTED := python$(shell cat .python-version)
PYTHON ?= $(shell $(WANTED) -V >/dev/null 2>&1 && echo $(WANTED) || echo python3)
BIN := .venv/bin
SOURCES := pyproject.toml requirements.txt constraints.txt
INSTALL := install --quiet --disable-pip-version-check
RECENT := import sys; sys.exit(sys.version_info < (3, 14))
EVERYTHING = .[dev,render,postgres]

.PHONY: crawl test bench constraints

# make crawl SEED=https://example.org ARGS='-a extract=markdown'
# The seed is passed unexpanded, through the environment, so any character may be in it.
unexport SEED
crawl: export CRAWL_SEED := $(value SEED)
crawl: .venv/has-crawler
ifeq ($(value SEED),)
	@$(BIN)/python -m demo $(ARGS)
else
	@$(BIN)/scrapy crawl site -a "seed=$$CRAWL_SEED" $(ARGS)
endif

test: .venv/has-extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 4 $(ARGS)

# make bench ARGS='stock --repeat 3'
bench: .venv/has-extras
	$(BIN)/python -m benchmarks $(ARGS)

# Pins the latest release of each library.
constraints:
	$(PYTHON) -m venv --clear build/latest
	build/latest/bin/pip $(INSTALL) --editable '$(EVERYTHING)'
	echo '# The versions that make installs. `make constraints` writes this file.' > build/pins
	build/latest/bin/pip list --format=freeze --exclude-editable --exclude pip >> build/pins
	mv build/pins constraints.txt
	rm -r build/latest

$(BIN)/pip:
	@$(PYTHON) -c '$(RECENT)' || { echo 'crawlproj needs Python 3.14 or later. Name one with PYTHON='; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-crawler: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip $(INSTALL) --constraint constraints.txt --editable .
	@touch $@

.venv/has-extras: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip $(INSTALL) --constraint constraints.txt --editable '$(EVERYTHING)'
	@touch $@ .venv/has-crawler
