# The front door: each goal installs what it lacks, then hands over to CMake.

PYTHON := build/venv/bin/python
JOBS ?= $(shell nproc)
CTEST = ctest --test-dir build --parallel $(JOBS) --output-on-failure --no-tests=error

.PHONY: all demo test test-frameworks test-vulkan sanitize lint venv drivers bench wheel deb clean

all:
	@scripts/install-packages build
	@test -f build/build.ninja || cmake -S . -B build -G Ninja
	@cmake --build build

demo: all
	build/bin/kernwright run examples/matmul.mlir --in random:512x512 --in random:512x512
	build/bin/kernwright bench examples/matmul.mlir

test: venv
	@cmake --build build --target tests
	$(CTEST) --label-exclude 'sanitized|frameworks|vulkan'
	@scripts/check_skips.py build

test-frameworks: venv build/frameworks/installed
	$(CTEST) --label-regex frameworks
	@scripts/check_skips.py build

test-vulkan: venv drivers
	@cmake --build build --target vulkan-tests
	$(CTEST) --label-regex vulkan
	@scripts/check_skips.py build

sanitize: venv
	@cmake --build build --target sanitized-tests
	$(CTEST) --label-regex sanitized
	@scripts/check_skips.py build

lint: venv
	@scripts/install-packages lint
	scripts/lint

# With NumPy in place, the build makes the Python package, which the environment then finds.
venv: all build/venv/test.installed
	@scripts/install-packages test
	@cmake --build build

# For tests/vulkan/with-driver.
drivers: build/drivers/installed
	@scripts/install-packages drivers

wheel:
	scripts/build-wheel

deb: all
	cd build && cpack

# A peer that cannot be installed costs only the rows that need it.
bench: venv
	-@$(MAKE) --no-print-directory --keep-going build/venv/bench.installed build/venv/openvino.installed
	$(PYTHON) -m bench $(SUITES)

$(PYTHON):
	@scripts/install-packages test
	/usr/bin/python3 -m venv build/venv

build/venv/%.installed: scripts/requirements-%.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet $(PIP_FLAGS) --requirement $<
	@touch $@

# It would bring a package that reports on its use, and needs nothing else but NumPy.
build/venv/openvino.installed: PIP_FLAGS = --no-deps

# Apart from build/venv, so that no other test comes to depend on a framework. PyPI's PyTorch brings
# 6 GB of CUDA, so where micromamba is installed, conda-forge's build for the CPU goes in first.
build/frameworks/installed: scripts/requirements-frameworks.txt | $(PYTHON)
	rm -rf build/frameworks
ifeq ($(shell command -v micromamba),)
	/usr/bin/python3 -m venv build/frameworks
else
	micromamba create --yes --quiet --prefix $(CURDIR)/build/frameworks --override-channels \
	    --channel conda-forge pip 'pytorch>=2.13=cpu_*' \
	    python=$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())')
endif
	build/frameworks/bin/python -m pip install --quiet --requirement $<
	@touch $@

# Debian 12's lavapipe, validation layer and spirv-val are too old for cooperative matrices.
build/drivers/installed:
	rm -rf build/drivers
	micromamba create --yes --quiet --prefix $(CURDIR)/build/drivers --override-channels \
	    --channel conda-forge 'mesa-lavapipe>=26' 'vulkan-validation-layers>=1.4.341' spirv-tools
	@touch $@

clean:
	rm -rf build
