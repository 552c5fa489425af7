PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml requirements.txt

.PHONY: crawl test bench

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

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("crawlproj needs Python 3.11 or later. Name one with PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-crawler: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/has-extras: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev,render,postgres]'
	@touch $@ .venv/has-crawler
