PYTHON ?= $(shell python3 -c 'import sys; sys.exit(sys.version_info < (3, 14))' && echo python3 || echo python$$(cat .python-version))
BIN := .venv/bin
# With it, every process that a test or a benchmark starts would compile the project anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test install lint docs test-browser test-services test-wheel soak bench pins

serve: .venv/installed
	$(BIN)/tallyboard serve --demo

test: .venv/installed-test
	$(BIN)/pytest -n auto

install: .venv/installed-dev

lint: install docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

docs: install
	$(BIN)/zensical build --clean --strict

test-browser: install
	$(BIN)/pytest -n auto tests/browser

# The fault and browser tests mostly wait, so the site's tests run concurrently.
test-services: install .venv/services
	nice $(BIN)/python -m tests.support.run_on_services & suite=$$!; \
	$(BIN)/pytest -n 2 --dist loadfile tests/faults && ON_SERVICES=1 $(BIN)/pytest tests/browser; status=$$?; \
	wait $$suite && exit $$status

# The built package on the newest Python, outside the checkout. CHECKS are scripts that find it through $TALLYBOARD.
test-wheel: install
	$(BIN)/python -m tests.support.run_on_wheel $(CHECKS)

soak: install .venv/services
	$(BIN)/python -m tests.faults.soak

# The exact versions that go into the image.
pins: | $(BIN)/pip
	$(PYTHON) -m venv --clear .venv/pins
	.venv/pins/bin/pip install --quiet --no-compile '.[postgres,s3]'
	{ echo '# Written by `make pins`.'; .venv/pins/bin/pip freeze --exclude tallyboard | tr A-Z_ a-z- | LC_ALL=C sort; } > docker/requirements.txt
	rm -r .venv/pins

bench: install .venv/services
	$(BIN)/python -m benchmarks.site
	$(BIN)/python -m benchmarks.site --services
	for part in scorer task_types uncertainty custom item_scorer reports community tracks track_table programs builder; do $(BIN)/python -m benchmarks.$$part || exit; done

.venv/services: | $(BIN)/pip
	micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --channel conda-forge seaweedfs caddy docker-compose

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch .venv/installed $@
