# Short names for the common jobs. The build itself is CMake's.
BUILD ?= build
export SAMPLER_BUILD = $(abspath $(BUILD))
PORTS ?= i386 ppc64le armhf s390x riscv64
PYTHON = PYTHONPATH=tests /usr/bin/python3

.PHONY: all configure jars demo test test-spans test-why test-peers aarch64 ports lint accuracy bench soak fuzz packages test-packages clean

all: configure
	@cmake --build $(BUILD)

configure:
	@.ci/install build
	@test -f $(BUILD)/build.ninja || cmake -S . -B $(BUILD) -G Ninja

jars: configure
	@cmake --build $(BUILD) --target sampler_jar sampler_otel_jar sampler_jmh_jar

demo: configure
	@.ci/install demo
	@cmake --build $(BUILD) --target libsampler.so sampler
	@$(PYTHON) -m bench.demo

test: all
	@.ci/install demo test
	@.ci/test $(ARGS)

test-spans: all
	@.ci/install test
	@$(PYTHON) -m pytest -c tests/pytest.ini tests/integration/spans_in_frameworks.py $(ARGS)

test-peers: all
	@.ci/install test pprof lint
	@$(PYTHON) -m pytest -c tests/pytest.ini tests/integration/push/with_peers.py $(ARGS)

test-why: all
	@.ci/install demo test
	@SAMPLER_WHY_IN_FULL=1 SAMPLER_TEST_JVMS=$$(.ci/jdks) $(PYTHON) -m pytest -c tests/pytest.ini -s $(ARGS) \
		tests/integration/test_why_spring.py

aarch64: all
	@.ci/install test aarch64
	@.ci/cross aarch64
	@SAMPLER_TEST_JVMS=$$(.ci/jdks 21) SAMPLER_TEST_AARCH64_JDKS=$$(.ci/aarch64-jdks) \
		$(PYTHON) -m pytest tests/integration/test_aarch64*.py $(ARGS)

ports: all
	@.ci/install test i386 ports
	@for cpu in $(PORTS); do .ci/cross $$cpu || exit; done
	@SAMPLER_TEST_SLOW=1 $(PYTHON) -m pytest tests/integration/test_ports.py $(ARGS)

lint: all
	@.ci/install lint
	@.ci/lint $(ARGS)

accuracy bench: all
	@.ci/install demo workloads
	@$(PYTHON) -m bench.$(subst bench,cost,$@) $(ARGS)

soak: all
	@.ci/install demo test workloads
	@tests/stress/soak $(ARGS)

fuzz: configure
	@.ci/install fuzz
	@tests/fuzz/run $(ARGS)

packages: all
	@.ci/install packages aarch64
	@cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/packages
	@packaging/make-archive x86_64
	@packaging/make-archive aarch64

test-packages: packages
	@.ci/install test
	@.ci/cross aarch64 libsampler.so
	@SAMPLER_TEST_JVMS=$$(.ci/jdks) $(PYTHON) -m pytest $(ARGS) \
		tests/integration/packages/test_*.py tests/integration/packages/from_scratch.py

clean:
	rm -rf $(BUILD)
