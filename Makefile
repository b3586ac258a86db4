PYTHON ?= python3
BIN := .venv/bin

# Nothing below may find a real AWS account by accident.
OFFLINE := AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local

# SAM, the emulator and the scanners pin their own dependencies, so each has an environment under .venv/tools.
TOOLS := sam ministack scanners
sam_NEEDS := aws-sam-cli
ministack_NEEDS := ministack==1.5.33 aws-sam-translator boto3
scanners_NEEDS := checkov cfn-lint-serverless

# The CLI and the local stack need these, and the layer does not.
NOT_IN_LAYER := moto rich typer werkzeug

COMPILE := $(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate
SAM := SAM_CLI_TELEMETRY=0 __SAM_CLI_APP_DIR=.venv/tools/sam .venv/tools/sam/bin/sam

.PHONY: demo test lint account-template lock deploy test-deploy bench chaos

demo: .venv/app
	@$(OFFLINE) $(BIN)/roundsman demo $(ARGS)

test: .venv/dev
	$(OFFLINE) $(BIN)/pytest -n auto --dist worksteal -q -rs $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cfn-lint template.yaml infra/other-account.yaml

account-template: .venv/dev
	$(BIN)/python infra/sync_account_template.py

deploy: .venv/tools/sam/metadata.json
	$(SAM) build
	$(SAM) deploy --guided --no-fail-on-empty-changeset $(ARGS)

test-deploy: .venv/dev $(TOOLS:%=.venv/tools/%/installed) .venv/tools/sam/metadata.json
	$(OFFLINE) $(BIN)/pytest -q -rs tests/deploy/slow_*.py $(ARGS)

bench: .venv/dev
	$(OFFLINE) $(BIN)/python -m tests.bench $(ARGS)

chaos: .venv/dev
	$(OFFLINE) $(BIN)/python -m tests.chaos --runs 1000 --seed 1 $(ARGS)

lock: $(BIN)/uv
	$(COMPILE) pyproject.toml --group dev -o requirements/dev.txt
	printf '%s\n' $(NOT_IN_LAYER) | $(COMPILE) pyproject.toml -c requirements/dev.txt --excludes /dev/stdin -o requirements/layer.txt
	$(foreach tool,$(TOOLS),printf '%s\n' $($(tool)_NEEDS) | $(COMPILE) - -o requirements/$(tool).txt &&) true

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

.venv/app: pyproject.toml requirements/dev.txt | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -c requirements/dev.txt -e .
	@touch $@

.venv/dev: .venv/app
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -r requirements/dev.txt
	@touch $@

.venv/tools/%/installed: requirements/%.txt | $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install -q --python $(@D)/bin/python --compile-bytecode -r $<
	@touch $@

# SAM has no switch for its weekly update check, so tell it that the last one was in 2100.
.venv/tools/sam/metadata.json: .venv/tools/sam/installed
	@echo '{"lastVersionCheck": 4102444800.0}' > $@
