PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The tests mostly wait on servers, so more of them run at once than there are cores.
JOBS ?= 5
MARKS ?= not long and not soak

.PHONY: demo serve test test-all test-floors lint bench soak soak-lifetimes soak-traps reference constraints redis

demo: $(VENV)/.core redis
	$(BIN)/crawlery demo

serve: $(VENV)/.server redis
	$(BIN)/crawlery serve $(ARGS)

test: $(VENV)/.dev redis build/node/.installed
	$(BIN)/python -m compileall -q crawler tasks celeryconfig.py
	$(BIN)/pytest -n $(JOBS) --dist worksteal -m "$(MARKS)" $(ARGS)

test-all:
	$(MAKE) test MARKS="not soak"

# Each dependency is installed at the floor that pyproject.toml gives it.
test-floors: $(VENV)/.dev redis build/node/.installed
	rm -rf build/floors && $(PYTHON) -m venv build/floors && build/floors/bin/python -m pip install --quiet --upgrade pip
	sed -nE '/^(dependencies|server|text) = /,/^]/s/^ +"([a-z0-9._-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > build/floors/floors.txt
	build/floors/bin/python -m pip install --quiet -c build/floors/floors.txt -e ".[browser,http2,parquet,postgres,s3,server,text]" \
		pytest pytest-timeout pytest-xdist hypothesis trustme python-docx duckdb fastwarc pydantic pyyaml build hatchling \
		aiosmtpd "moto[s3,server]" standardwebhooks firecrawl-py langchain-community "schemathesis>=4"
	build/floors/bin/python -m pytest -n $(JOBS) --dist worksteal -m "$(MARKS)" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench redis
	$(BIN)/python -m compileall -q crawler tasks celeryconfig.py
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/.dev redis
	$(BIN)/python -m benchmarks.soak $(ARGS)

soak-lifetimes: $(VENV)/.dev redis
	$(BIN)/python -m benchmarks.lifetimes_soak $(ARGS)

soak-traps:
	$(MAKE) test MARKS=soak JOBS=2

reference: $(VENV)/.core
	$(BIN)/python docs/write_reference.py > docs/reference.md

# Pins the newest versions of everything. Use the oldest Python that must work, such as Debian 12's 3.11.2.
constraints:
	rm -rf build/pins && $(PYTHON) -m venv build/pins
	build/pins/bin/python -m pip install --quiet --upgrade pip
	build/pins/bin/python -m pip install --quiet -e ".[browser,http2,parquet,postgres,s3,scrapy,server,text]" --group bench
	build/pins/bin/python -m pip list --format freeze --exclude-editable --exclude setuptools > constraints.txt

# Crawlery finds Redis on PATH, or installs it through conda. Failing both, the system's packages are next.
redis: $(VENV)/.core
	@$(BIN)/python -c "from crawler.runtime.embedded.redis_binary import find_redis; find_redis()" 2>/dev/null || \
	if command -v brew >/dev/null; then brew install valkey; \
	elif command -v apt-get >/dev/null; then \
		echo "Installing Redis with apt-get."; sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && $$sudo apt-get install -y -qq redis-server; \
	fi

$(VENV)/.core: pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Crawlery needs Python 3.11 or newer; try: make PYTHON=python3.11')"
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip
	$(PIP) -e .
	touch $@

$(VENV)/.server: $(VENV)/.core
	$(PIP) -e ".[browser,server]"
	touch $@

# Firecrawl's clients for Node, and axe-core. Without npm, their tests are skipped.
build/node/.installed: tests/server/node/package-lock.json
	mkdir -p build/node && cp tests/server/node/package*.json build/node
	if command -v npm >/dev/null; then npm ci --prefix build/node --ignore-scripts --no-audit --no-fund --loglevel error && touch $@; fi

$(VENV)/.dev: $(VENV)/.core
	$(PIP) -e ".[browser,http2,parquet,postgres,s3,scrapy,server,text]" --group dev
	touch $@

$(VENV)/.bench: $(VENV)/.dev
	$(PIP) --group bench
	touch $@
