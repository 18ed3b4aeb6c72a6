PYTHON ?= python$(file < .python-version)
VENV ?= .venv
IMAGE ?= ugl:0.2.0
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/pip install
COMPILED := infra/compiled

.DEFAULT_GOAL := help
.PHONY: help run test quick bench lint format compile lock image test-image test-crds test-cluster

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# A variable counts only from the command line: a shell may well have its own CONFIG or USERS.
option = $(if $(and $(filter command,$(origin $(1))),$($(1))),$(2) '$(subst ','\'',$(value $(1)))')

run: $(VENV)/.installed ## Set up and run the DAG [EVENTS= LABELS= ITEMS= USERS= CONFIG=]; no EVENTS: a simulated log
	@$(BIN)/ugl run $(call option,EVENTS,--events) $(call option,LABELS,--labels) $(call option,ITEMS,--items) \
		$(call option,USERS,--users) $(call option,CONFIG,--config)

test: $(VENV)/.installed-dev ## Set up and run the tests; any that needs a missing program is skipped and named
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile $(TESTS)

quick: $(VENV)/.installed-dev ## Run the tests that need no service and no whole run
	$(MAKE) test TESTS="-m 'not slow and not image and not crds and not cluster'"

bench: $(VENV)/.installed ## Time ugl beside its peers [BENCH='--only tokens --sizes small']
	$(BIN)/python benchmarks/speed.py $(BENCH)

# The type and import checkers need the package's four folders in one tree, as a wheel has them.
lint: $(VENV)/.installed-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint && cp -R src/ugl build/lint/
	cp -R components feature_repo pipelines build/lint/ugl/
	$(BIN)/mypy build/lint/ugl
	PYTHONPATH=build/lint $(BIN)/lint-imports --no-cache

format: $(VENV)/.installed-dev ## Fix what ruff can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

compile: $(VENV)/.installed ## Rewrite the pipelines in infra/compiled
	$(BIN)/ugl compile --out $(COMPILED)/training.yaml
	$(BIN)/ugl compile --out $(COMPILED)/refresh.yaml --pipeline refresh

lock: ## Move requirements.lock to the newest releases that pyproject.toml allows
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet '.[dev,ray,services]'
	build/lock/bin/pip freeze --exclude ugl | sed -E 's/\+cpu$$//; /^(cuda-|nvidia-|triton=)/d' > requirements.lock

image: ## Build the container image [IMAGE= TORCH=cuda BASE= BUILD_OPTIONS=]
	docker build --file infra/Dockerfile --tag $(IMAGE) $(BUILD_OPTIONS) \
		$(if $(TORCH),--build-arg TORCH=$(TORCH)) $(if $(BASE),--build-arg BASE=$(BASE)) .

test-image: image $(VENV)/.installed-dev ## Run the DAG in the image, against S3, MLflow, PostgreSQL and Redis on loopback
	UGL_TEST_IMAGE=$(IMAGE) $(BIN)/pytest -m image

test-crds: $(VENV)/.installed-dev ## Check the Argo CD, Flux, KubeRay and Kubeflow resources against the CRDs in the folder CRDS=
	UGL_TEST_CRDS='$(CRDS)' $(BIN)/pytest -m crds

test-cluster: $(VENV)/.installed-dev ## Train, look up, score, roll back and erase on the kubeconfig's cluster [NAMESPACE=]
	UGL_TEST_NAMESPACE='$(NAMESPACE)' $(BIN)/pytest -m cluster tests/infra/test_cluster.py

$(VENV)/.installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' || \
		{ echo 'ugl needs Python 3.14. Install it, or name it: make PYTHON=/path/to/python' >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	sh infra/install-torch.sh $(BIN)/python $(TORCH)
	$(INSTALL) --quiet --constraint requirements.lock --editable .
	@# Or a clone named ugl would hide the package from a script that lies beside it.
	@echo "$$PWD/src" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/ugl-src.pth"
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) --quiet --constraint requirements.lock --editable '.[dev,ray,services]'
	@touch $@
