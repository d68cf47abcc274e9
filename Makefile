PYTHON ?= python3
PORT ?= 8000
PY := .venv/bin/python
ESLINT := tests/node/node_modules/.bin/eslint
TYPESCRIPT := packages/node/node_modules/.package-lock.json
REACT := packages/react/node_modules/.package-lock.json

# Tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-long test-install test-upgrade release-data lint docs check format bench chaos contracts catalogues pins widget node-package react-package

run: .venv/run.installed
	@exec $(PY) manage.py up --demo --port $(PORT)

test: .venv/dev.installed
	$(PY) -m pytest -n 2 --dist loadfile -m "not long" $(ARGS)

# These often wait for a server, so they have more workers than CI has cores.
test-long: .venv/dev.installed
	$(PY) -m pytest -n 3 --dist loadfile -m long $(ARGS)

# PYTHONS names the interpreters; the last also runs the Dockerfile's commands.
test-install: .venv/dev.installed
	$(PY) -m pytest tests/deployment/installing.py $(ARGS)

test-upgrade: .venv/dev.installed
	$(PY) -m pytest tests/deployment/upgrading.py $(ARGS)

release-data: .venv/dev.installed
	$(PY) -m tests.deployment

lint: .venv/dev.installed $(ESLINT) $(TYPESCRIPT) $(REACT) dist/messages-client.tgz
	$(PY) -m ruff format --check .
	$(PY) -m ruff check .
	$(PY) -m mypy
	.venv/bin/lint-imports
	cd packages/client && ../../.venv/bin/lint-imports
	$(PY) manage.py makemigrations --check --dry-run
	$(PY) -m mkdocs build --strict
	npm run --silent --prefix packages/node lint
	packages/node/node_modules/.bin/tsc -p inbox/widget/source
	node packages/node/build-widget.mjs --check
	npm run --silent --prefix packages/react lint
	$(ESLINT) --config tests/node/eslint.config.mjs --max-warnings 0 .

docs: .venv/dev.installed
	$(PY) -m mkdocs serve

check: lint test test-long

format: .venv/dev.installed
	$(PY) -m ruff check --fix-only --quiet .
	$(PY) -m ruff format .

bench: .venv/dev.installed
	$(PY) -m benchmarks $(ONLY)

chaos: .venv/dev.installed
	$(PY) -m chaos $(ARGS)

contracts: .venv/dev.installed
	$(PY) -m tests.contracts

catalogues: .venv/dev.installed
	$(PY) manage.py catalogue audiences/languages/words/*.po

widget: $(TYPESCRIPT)
	npm run --silent --prefix packages/node generate
	node packages/node/build-widget.mjs

node-package: dist/messages-client.tgz

dist/messages-client.tgz: $(TYPESCRIPT) publications/contracts/openapi-1.json $(wildcard packages/node/*.* packages/node/src/*.ts packages/node/src/store/*.ts)
	rm -rf packages/node/dist
	mkdir -p dist
	cd packages/node && npm pack --silent --pack-destination ../../dist
	mv dist/messages-client-*.tgz $@

react-package: dist/messages-react.tgz

dist/messages-react.tgz: $(REACT) dist/messages-client.tgz $(wildcard packages/react/*.* packages/react/src/*)
	rm -rf packages/react/dist
	cd packages/react && npm pack --silent --pack-destination ../../dist
	mv dist/messages-react-*.tgz $@

PIN := uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.11 pyproject.toml
pins:
	$(PIN) --extra dev -o requirements/dev.txt
	$(PIN) -c requirements/dev.txt -o requirements/run.txt

$(PY):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Messages needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(ESLINT): tests/node/package-lock.json
	npm ci --silent --prefix tests/node
	@touch $@

$(TYPESCRIPT): packages/node/package-lock.json
	npm ci --silent --prefix packages/node
	@touch $@

$(REACT): packages/react/package-lock.json
	npm ci --silent --prefix packages/react
	@touch $@

.venv/%.installed: requirements/%.txt | $(PY)
	@echo "Installing the pinned packages into .venv"
	$(PY) -m pip install --quiet --require-hashes --no-deps -r $<
	@touch $@
