export PATH := $(CURDIR)/.venv/bin:$(PATH):/usr/sbin:/sbin

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
LAB_PACKAGES := debian-archive-keyring iproute2 mmdebstrap openssh-client socat systemd-container
IMAGE_PACKAGES := e2fsprogs fdisk mtools qemu-utils squashfs-tools
DISK_PACKAGES := $(IMAGE_PACKAGES) dnsmasq-base ovmf qemu-system-x86 swtpm
PLUGINS := $(wildcard *_plugins) library
SCENARIOS := $(patsubst molecule/%/molecule.yml,%,$(wildcard molecule/*/molecule.yml))
MAIN_SCENARIOS := default resize
SYSTEM_TESTS := system and not long

.PHONY: lab setup check lint test test-labs test-aside test-all lab-tools test-tools image-tools disk-tools browser-tools
ifneq ($(MAKECMDGOALS),test-labs test-aside)
.NOTPARALLEL:
endif

lab: setup lab-tools image-tools
	tigon lab up
	ansible-playbook site.yml
	ansible-playbook playbooks/verify.yml
	@printf '%s\n' '' 'The cluster is up.' \
	  '  Log in:        .venv/bin/tigon lab ssh researcher@login1' \
	  '  Submit a job:  sbatch --wrap hostname        (then: squeue, sacct)' \
	  '  Run a VM:      srun --vm-image=debian12 uname -a' \
	  '  Remove it:     .venv/bin/tigon lab down'

setup: .venv/.synced

.venv/.synced: pyproject.toml uv.lock
	@uv --version >/dev/null 2>&1 || { \
	  python3 -c 'import ensurepip' 2>/dev/null || $(call apt-install,python3-venv); \
	  python3 -m venv .venv && .venv/bin/pip install --quiet uv; }
	env uv sync --locked
	@touch $@

# Installs those of the packages that are missing.
apt-install = { missing=$$(for name in $(1); do \
	  dpkg-query --show --showformat='$${db:Status-Status}' $$name 2>/dev/null | grep -qx installed || echo $$name; done); \
	  [ -z "$$missing" ] || { echo Installing $$missing && $(SUDO) apt-get -qq update && \
	  $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends install $$missing >/dev/null; }; }

lab-tools:
	@$(call apt-install,$(LAB_PACKAGES))

test-tools: lab-tools
	@$(call apt-install,binutils git gpg gpg-agent procps cpio swtpm tpm2-tools)

image-tools:
	@$(call apt-install,$(IMAGE_PACKAGES))

disk-tools:
	@$(call apt-install,$(DISK_PACKAGES))

browser-tools:
	@$(call apt-install,chromium fonts-dejavu-core)

lint: setup
	ruff check .
	ruff format --check .
	mypy src benchmarks roles/slurm_login/files/*.py roles/rejoin/files/*.py
	for folder in $(PLUGINS); do mypy $$folder || exit; done
	lint-imports
	shellcheck .ci/run $$(find images roles molecule src -name '*.sh')
	ansible-lint

check: lint
	pytest -m 'not system'

# A lab leaves half of two cores idle, so what needs none runs beside it. That reports last, where a failure is seen.
test: setup test-tools disk-tools
	@log=$$(mktemp); $(MAKE) --no-print-directory --jobs=2 test-labs test-aside ASIDE_LOG=$$log; \
	  status=$$?; if grep -aq '^make.* Error' $$log; then cat $$log; else tail -n1 $$log; fi; rm $$log; exit $$status

test-aside:
	@nice $(MAKE) --no-print-directory check >$(ASIDE_LOG) 2>&1
	$(if $(filter openstack,$(MAIN_SCENARIOS)),$(SUDO) .venv/bin/python -Bc 'from tigon.images.openstack import build; build(None)')

test-labs:
	pytest -m '$(SYSTEM_TESTS)'
	@for scenario in $(MAIN_SCENARIOS); do $(MAKE) --no-print-directory scenario-$$scenario || exit; done

# Molecule ends with a long recap, so the cause of a failure is repeated after it.
scenario-%: SHELL := bash
scenario-%: setup
	@set -o pipefail; log=$$(mktemp); trap 'rm $$log' EXIT; molecule test -s $* 2>&1 | tee $$log || { \
	  grep -aE -m10 'E   |fatal: ' $$log | cut -c-100; grep -a -m5 'FAILED tests' $$log | cut -c-150; exit 1; }

test-all: browser-tools
	$(MAKE) test MAIN_SCENARIOS='$(SCENARIOS)' SYSTEM_TESTS=system
