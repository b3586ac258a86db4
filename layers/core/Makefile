# How `sam build` makes the layer. uv fetches wheels for another platform, so neither Docker nor Lambda's Python is needed.

# SAM runs this in a copy of its folder, but names the file itself where it is in the checkout.
ROOT := $(shell cd "$$(dirname "$(MAKEFILE_LIST)")/../.." && pwd)
UV := "$(ROOT)/.venv/bin/uv"
SITE := "$(ARTIFACTS_DIR)/python"

# The deploy test replaces this, for an emulator that runs functions on its own interpreter.
LAYER_WHEELS ?= --python-version 3.13 --python-platform aarch64-manylinux_2_34

# /opt is read-only, so without bytecode each cold start compiles all that it imports, and a page's templates. Bytecode
# is the same on every processor, but only Python 3.13 can write it: uv finds one, or fetches one. SAM's zip drops the
# times of files, so the bytecode must not depend on them.
COMPILE := -m compileall -q -f -j 0 --invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /opt

.PHONY: build-CoreLayer
build-CoreLayer:
	$(MAKE) -s -C "$(ROOT)" .venv/bin/uv
	$(UV) pip install -q --python "$(ROOT)/.venv/bin/python" $(LAYER_WHEELS) --only-binary :all: --no-deps \
		--link-mode copy --target $(SITE) -r "$(ROOT)/requirements/layer.txt"
	cp -R roundsman $(SITE)
	cp "$(ROOT)/infra/starter-catalog.yaml" "$(ARTIFACTS_DIR)"
	rm -rf $(SITE)/bin $(SITE)/.lock
	find $(SITE) -name __pycache__ -prune -exec rm -r {} +
	@if $(UV) run -q --no-project --python 3.13 python -V; then \
		$(UV) run -q --no-project --python 3.13 python $(COMPILE) $(SITE) && \
		PYTHONPATH=$(SITE) $(UV) run -q --no-project --python 3.13 python -P -m roundsman.web.console.templating; \
	else \
		echo "WARNING: no Python 3.13 was found, so the layer has no bytecode and will start slowly. Install one."; \
	fi
