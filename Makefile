PYTHON ?= python3
VARIANT ?= Base
SIZE ?= full
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Any other shell than the default stops older makes from looking up commands on their own PATH.
SHELL := /usr/bin/env sh

.PHONY: demo test test-slow baf study lab ready

demo: ready
	dvc repro

test: .venv/installed
	ruff check
	ruff format --check
	mypy
	pytest -n 2 -m "not slow"

# The pipeline, a clean install, and a refit of the committed results.
test-slow: demo
	pytest -n 2 -m slow

baf: .venv/installed
	naf fetch --variant $(VARIANT)
ifeq ($(VARIANT),Base)
	$(MAKE) study STUDY=baf SOURCE=data/Base.csv
else
	$(MAKE) study STUDY=baf-$(VARIANT) SOURCE="data/Variant $(VARIANT).csv"
endif

# DVC reads the study's name and source from params.yaml, so they are swapped in for the run and put back after it.
study: ready
	@test -n "$(STUDY)" -a -f "$(SOURCE)" || { echo "Usage: make study STUDY=name SOURCE=file [SIZE=demo]"; exit 2; }
	@echo $$$$ > work/study.pid; cp params.yaml work/params.saved; \
	trap 'mv work/params.saved params.yaml' EXIT; trap 'exit 130' HUP INT TERM; \
	python -c 'import sys, yaml; from naf.common.errors import read_yaml; \
		print("# A temporary copy, while `make study` runs. Edits to it will not be kept."); \
		print(yaml.safe_dump(read_yaml("work/params.saved") | dict(zip(("study", "source", "size"), sys.argv[1:]))))' \
		"$(STUDY)" "$(SOURCE)" "$(SIZE)" > params.yaml && dvc repro

# The override makes links to Markdown pages open rendered.
lab: .venv/installed
	@mkdir -p .venv/share/jupyter/lab/settings
	@echo '{"@jupyterlab/docmanager-extension:plugin": {"defaultViewers": {"markdown": "Markdown Preview"}}}' \
		> .venv/share/jupyter/lab/settings/overrides.json
	jupyter lab --ServerApp.root_dir=. nbs/index.ipynb $(LAB_OPTIONS)

ready: .venv/installed
	@mkdir -p work
	@if test -f work/params.saved && kill -0 "$$(cat work/study.pid)" 2>/dev/null; then \
		echo "Another study is running in this checkout, as process $$(cat work/study.pid)."; exit 2; fi
	@test ! -f work/params.saved || mv work/params.saved params.yaml
	@test -e .git || dvc config --local core.no_scm true

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --requirement requirements.lock
	"$(BIN)/python" -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
