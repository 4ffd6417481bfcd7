export PATH := $(CURDIR)/.venv/bin:$(PATH):/usr/sbin:/sbin

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
LAB_PACKAGES := debian-archive-keyring iproute2 mmdebstrap openssh-client socat systemd-container
IMAGE_PACKAGES := e2fsprogs fdisk mtools qemu-utils squashfs-tools
DISK_PACKAGES := $(IMAGE_PACKAGES) dnsmasq-base ovmf qemu-system-x86 swtpm
PLUGINS := $(wildcard *_plugins) library

.PHONY: lab lab-vms setup check lint unit test test-all in-labs beside-labs
.PHONY: lab-tools test-tools image-tools disk-tools browser-tools

lab: SHELL := bash
lab:
	@step() { local began=$$SECONDS; echo "== $$1"; "$${@:2}" || exit; times+="$$(printf '\n%5d s  %s' $$((SECONDS - began)) "$$1")"; }; \
	step 'Installing the tools' $(MAKE) --no-print-directory --jobs=2 .venv/.usable lab-tools; \
	step 'Building the image, and starting the hosts' tigon lab up; \
	step 'Setting up the cluster, with no VMs yet' ansible-playbook site.yml --skip-tags vm; \
	step 'Running a first job' tigon lab ssh researcher@login1 srun hostname; \
	printf '%s\n' "$$times" '' "The cluster is up, after $$SECONDS s." \
	  '  Log in:        .venv/bin/tigon lab ssh researcher@login1' \
	  '  Submit a job:  sbatch --wrap hostname        (then: squeue, sacct)' \
	  '  Add VM jobs:   make lab-vms                  (then: srun --vm-image=debian12 uname -a)' \
	  '  Remove it:     .venv/bin/tigon lab down'

lab-vms: .venv/.usable image-tools
	ansible-playbook site.yml
	ansible-playbook playbooks/verify.yml

setup: .venv/.synced .venv/bin/actionlint
	@python -m compileall -q src

.venv/bin/uv:
	@python3 -c 'import ensurepip' 2>/dev/null || $(call apt-install,python3-venv)
	python3 -m venv .venv && .venv/bin/pip install --quiet uv

UV := $(if $(shell command -v uv),,.venv/bin/uv)

# Tigon alone, without what its tests need.
.venv/.usable: pyproject.toml uv.lock | $(UV)
	env uv sync --locked --no-dev --inexact
	@python -m compileall -q src && touch $@

.venv/.synced: pyproject.toml uv.lock | $(UV)
	env uv sync --locked
	@touch $@

.venv/bin/actionlint: | .venv/.synced
	tar --extract --touch --directory .venv ./bin/actionlint --file \
	  "$$(python -c 'import platform, tigon.supply.conda as c; print(c.bundle("actionlint=1.7", "/", platform.machine()))')"

# Installs those of the packages that are missing.
apt-install = { missing=$$(for name in $(1); do \
	  dpkg-query --show --showformat='$${db:Status-Status}' $$name 2>/dev/null | grep -qx installed || echo $$name; done); \
	  [ -z "$$missing" ] || { echo Installing $$missing && $(SUDO) flock /var/lib/apt apt-get -qq update && \
	  $(SUDO) env DEBIAN_FRONTEND=noninteractive flock /var/lib/apt apt-get -qq --no-install-recommends install $$missing >/dev/null; }; }

lab-tools:
	@$(call apt-install,$(LAB_PACKAGES))

test-tools: lab-tools
	@$(call apt-install,binutils git gpg gpg-agent procps cpio swtpm tpm2-tools)

image-tools:
	@$(call apt-install,$(IMAGE_PACKAGES))

disk-tools:
	@$(call apt-install,$(DISK_PACKAGES))

browser-tools:
	@command -v chromium >/dev/null || $(call apt-install,chromium fonts-dejavu-core)

lint: setup
	ruff check .
	ruff format --check .
	mypy src benchmarks roles/slurm_login/files/*.py roles/rejoin/files/*.py
	for folder in $(PLUGINS); do mypy $$folder || exit; done
	lint-imports
	shellcheck .ci/run $$(find images roles molecule src -name '*.sh')
	actionlint .github/workflows/*.yml
	@$(MAKE) --no-print-directory .venv/.ansible-linted

# ansible-lint takes minutes and has no cache. The folders are listed too, since a file may have left one.
ANSIBLE := .ansible-lint .yamllint ansible.cfg site.yml $(wildcard .config/*/* molecule/*.yml) $(shell find images inventories playbooks roles \
  $(PLUGINS) molecule/*/ \( -name '.*' -o -name __pycache__ -o -name tests -o -path molecule/inventory/ \) -prune -o -print)

.venv/.ansible-linted: $(ANSIBLE) .venv/.synced
	@touch $@.new
	ansible-lint
	@mv $@.new $@

unit: setup
	pytest -m 'not system' --numprocesses=auto --maxprocesses=4 --dist=worksteal

check:
	@$(MAKE) --no-print-directory --jobs=2 --output-sync=target lint unit

test: SELECTED := -m quick
test: IMAGES := default elastic realtime resize
test-all: SELECTED := -m system --resume
test-all: IMAGES := default admission elastic instances netboot openstack operations realtime resize servers storage vm

# A lab leaves half of two cores idle, so what needs none runs beside it. That reports last, where a failure is seen.
test test-all: SHELL := bash
test test-all:
	@$(MAKE) --no-print-directory --jobs=2 setup test-tools disk-tools browser-tools || exit; tools=$$SECONDS; log=$$(mktemp); \
	$(MAKE) --no-print-directory --jobs=2 --keep-going in-labs beside-labs LOG=$$log SELECTED='$(SELECTED)' IMAGES='$(IMAGES)'; \
	status=$$?; tigon lab down -i molecule/inventory >/dev/null; \
	if grep -aq '^make.* Error' $$log; then tail -n 80 $$log; else grep -a '^=.* passed' $$log; fi; rm $$log; \
	echo "In all $$((SECONDS / 60)) min $$((SECONDS % 60)) s, of which $$tools s to install the tools."; exit $$status

in-labs:
	pytest tests molecule $(SELECTED) --verbose --tb=short -o console_output_style=times

beside-labs:
	@cd tests/shared && python -m labs.prebuild $(IMAGES) >$(LOG) 2>&1
	@nice $(MAKE) --no-print-directory --jobs=1 lint unit PYTEST_XDIST_AUTO_NUM_WORKERS=1 >>$(LOG) 2>&1
