# Each target makes its own virtual environment and installs what it needs there.

PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
PRODUCTS ?= 120000
# Further dependency groups to install: `make test WITH=services`.
WITH ?=
# Arguments for pytest, the soak run or the benchmarks: `make test ARGS="-k robots"`.
ARGS ?=
# A Django release to install, best in an environment of its own:
# `make test DJANGO=5.2 VENV=.venv-5.2`.
DJANGO ?=
# Or the lowest release of each dependency: `make test LOWEST=yes VENV=.venv-lowest`.
LOWEST ?=

BIN := $(VENV)/bin
UV := .venv-uv/bin/uv
# uv compiles nothing, so without bytecode each new process would compile Django again.
unexport PYTHONDONTWRITEBYTECODE
# One stamp file for each installed dependency group.
needs = $(foreach group,$(1) $(WITH),$(VENV)/.installed-$(group))

.PHONY: demo test quick matrix install lint soak bench

demo: $(call needs,demo)
	@$(BIN)/python manage.py migrate --verbosity 0
	@$(BIN)/python manage.py seed --products $(PRODUCTS)
	@echo
	@echo "  The shop       http://127.0.0.1:$(PORT)/"
	@echo "  robots.txt     http://127.0.0.1:$(PORT)/robots.txt"
	@echo "  The index      http://127.0.0.1:$(PORT)/sitemap.xml"
	@echo "  Products       http://127.0.0.1:$(PORT)/sitemap-products-1.xml"
	@echo "  Translations   http://127.0.0.1:$(PORT)/sitemap-articles.xml"
	@echo "  In German      http://127.0.0.1:$(PORT)/sitemap-categories.de.xml"
	@echo "  News           http://127.0.0.1:$(PORT)/sitemap-news.xml"
	@echo "  Videos         http://127.0.0.1:$(PORT)/sitemap-films.xml"
	@echo "  For people     http://127.0.0.1:$(PORT)/sitemap.html"
	@echo "  For staff      http://127.0.0.1:$(PORT)/admin/sitemaps_app/sitemap/  (first: $(BIN)/python manage.py createsuperuser)"
	@echo
	@$(BIN)/python manage.py runserver --noreload 127.0.0.1:$(PORT)

test: $(call needs,tests)
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile $(ARGS)

# The path from a declaration to a response, without the tools.
quick: $(call needs,tests)
	$(BIN)/python -m pytest --numprocesses auto -q -m "not slow" tests/entries tests/sources \
		tests/test_registry.py tests/test_views.py tests/test_invalidation.py $(ARGS)

# What .ci/run does, with every test in every set-up.
matrix:
	.ci/run --matrix

install: $(call needs,tests)

lint: $(call needs,lint)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs PostgreSQL and Redis installed; see .ci/install-services.
soak: $(call needs,soak)
	SERVICES=postgres .ci/services $(BIN)/python -m tests.soak $(ARGS)

# Needs them too.
bench: $(call needs,bench)
	SERVICES=postgres .ci/services $(BIN)/python -m tests.benchmarks $(ARGS)
	SERVICES=postgres .ci/services $(BIN)/python -m tests.benchmarks.crawl
	SERVICES="postgres redis" .ci/services $(BIN)/python -m tests.benchmarks.writes
	SERVICES=postgres .ci/services $(BIN)/python -m tests.benchmarks.groups
	$(BIN)/python -m tests.benchmarks.groups
	$(BIN)/python -m tests.benchmarks.wagtail_pages
	$(BIN)/python -m tests.benchmarks.robots
	$(BIN)/python -m tests.benchmarks.start_up
	$(BIN)/python -m tests.benchmarks.workers
	$(BIN)/python -m tests.benchmarks.against

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet "uv>=0.8"

$(VENV)/.ready: | $(UV)
	$(PYTHON) -m venv --without-pip $(VENV)
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(VENV)/.ready $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --editable . --group $* \
		$(if $(DJANGO),"Django~=$(DJANGO).0") $(if $(LOWEST),$$($(BIN)/python .ci/lowest-versions))
	@touch $@
