# Everything runs on the tools in .tools/, whatever the machine has installed.
BIN := $(CURDIR)/.tools/env/bin
export PATH := $(BIN):$(CURDIR)/node_modules/.bin:$(PATH)

# kafkajs, the tests' independent client, sets a negative timeout.
NODE := "$(BIN)/node" --disable-warning=TimeoutNegativeWarning
VITEST := NODE_OPTIONS=--disable-warning=TimeoutNegativeWarning vitest run
# make itself looks commands up on the PATH that it started with.
RUN := env

PROGRAMS := .tools/programs.done
KAFKA := .tools/kafka.done
OLDER_KAFKAS := .tools/kafka-3.2.3.done .tools/kafka-3.9.2.done
PROMTOOL := .tools/promtool
REGISTRY_SERVER := .tools/registry.done
PYTHON := .tools/python.done
# Under root it is a link into /var/tmp, which may have been emptied.
POSTGRES := .tools/postgres/bin/postgres
CONNECT := .tools/connect.done
FLINK := .tools/flink.done
JUDGE := .tools/judge
PACKAGES := node_modules/.done
# Whether T picks one of these slow files, which need more tools.
picks = $(strip $(foreach it,$(T),$(findstring $(it),$(1))))
PICKS_CDC = $(call picks,test/faults/debezium.test.ts test/e2e/demo.test.ts)
PICKS_JUDGE = $(call picks,test/e2e/flux.test.ts)
PICKS_OLDER = $(call picks,test/integration/other-kafkas.test.ts)

.PHONY: help demo demo-cdc up down test test-slow check build generate format bench faults e2e-kind
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

demo: up ## Start the local stack, apply examples/, send records, and show the results
	@$(NODE) test/stack/demo.ts

demo-cdc: up $(POSTGRES) $(CONNECT) ## Add PostgreSQL and Debezium to the local stack, change rows, and show a topic that follows them
	@$(NODE) test/stack/demo-cdc.ts

up: build $(KAFKA) $(if $(REGISTRY),$(REGISTRY_SERVER)) ## Start whichever of Kafka, the API server and Millrace is not running; REGISTRY=1 adds a schema registry
	@REGISTRY=$(REGISTRY) $(NODE) test/stack/up.ts

down: ## Stop the local stack and erase its data
	@if [ -d node_modules ]; then $(NODE) test/stack/down.ts; fi

test: check build $(KAFKA) $(PROMTOOL) $(REGISTRY_SERVER) $(PYTHON) $(if $(PICKS_CDC),$(POSTGRES) $(CONNECT)) $(if $(PICKS_OLDER),$(OLDER_KAFKAS)) $(if $(PICKS_JUDGE),$(JUDGE)) ## Run the checks and the quick tests; T=pattern picks any test files
	SUITE=$(if $(T),,quick) $(VITEST) $(T)

test-slow: build $(KAFKA) $(PROMTOOL) $(REGISTRY_SERVER) $(PYTHON) $(POSTGRES) $(CONNECT) $(OLDER_KAFKAS) $(JUDGE) ## Run the other tests, such as of faults and upgrades; T=pattern picks any test files
	SUITE=$(if $(T),,slow) $(VITEST) $(T)

check: $(PACKAGES) ## Lint, and check the types, the formatting and the generated files
	$(RUN) eslint .
	$(RUN) tsc
	$(RUN) prettier --check --log-level warn .
	$(NODE) scripts/generate.ts --check

build: dist/main.js ## Bundle the program into dist/

generate: $(PACKAGES) ## Write crds/, deploy/, the chart's generated files and the reference pages
	$(NODE) scripts/generate.ts

format: $(PACKAGES) ## Format the code and the docs
	$(RUN) prettier --write --log-level warn .

bench: build $(KAFKA) $(REGISTRY_SERVER) $(FLINK) ## Measure beside Kafka Streams, Flink and the bare broker; B=name picks one, such as join
	@$(NODE) test/bench/main.ts $(B)

faults: build $(KAFKA) $(REGISTRY_SERVER) $(PYTHON) $(POSTGRES) $(CONNECT) ## Run the fault tests, the fuzzer and the oracles at length; T=pattern picks files, SEEDS the seeds, ROUNDS how often
	FAULT_ROUNDS=$(or $(ROUNDS),5) FAULT_SEEDS="$(or $(SEEDS),1 2 3)" ORACLE_RUNS=$(or $(ORACLE_RUNS),1000000) \
		TABLE_QUERIES=$(or $(TABLE_QUERIES),100000) FORMAT_RUNS=$(or $(FORMAT_RUNS),36) \
		$(VITEST) --maxWorkers 1 $(or $(T),test/faults oracle format-fuzz)

e2e-kind: ## Build the image, and run the chart and examples/ in a kind cluster; needs Docker or Podman
	@scripts/e2e-kind.sh

dist/main.js: $(shell find operator) scripts/bundle.ts package.json $(PACKAGES)
	@echo "Building"
	@rm -rf dist && $(NODE) scripts/bundle.ts

$(PROGRAMS): scripts/fetch-tools.sh
	@scripts/fetch-tools.sh programs && touch $@

$(KAFKA): test/stack/pom.xml | $(PROGRAMS)
	@scripts/fetch-tools.sh kafka && touch $@

.tools/kafka-%.done: test/stack/older-kafka.xml | $(PROGRAMS)
	@scripts/fetch-tools.sh older-kafka $* && touch $@

$(REGISTRY_SERVER): | $(PROGRAMS)
	@scripts/fetch-tools.sh registry && touch $@

$(PYTHON): test/stack/requirements.txt
	@scripts/fetch-tools.sh python && touch $@

$(POSTGRES):
	@scripts/fetch-tools.sh postgres

$(CONNECT): test/stack/connect/pom.xml | $(PROGRAMS)
	@scripts/fetch-tools.sh connect && touch $@

$(FLINK): test/bench/flink/pom.xml | $(PROGRAMS)
	@scripts/fetch-tools.sh flink && touch $@

$(JUDGE): $(wildcard test/stack/judge/*)
	@scripts/fetch-tools.sh judge

$(PROMTOOL):
	@scripts/fetch-tools.sh promtool

.tools/kind.done: scripts/fetch-tools.sh
	@scripts/fetch-tools.sh kind && touch $@

$(PACKAGES): package-lock.json | $(PROGRAMS)
	@scripts/fetch-tools.sh packages && touch $@
