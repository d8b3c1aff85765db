PREFIX ?= /usr/local
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
ZSH_DIR ?= $(PREFIX)/share/zsh/site-functions
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g
RELEASED := ace2f1b
KERNELS ?= 6.1 6.12
FUZZ_SECONDS ?= 30
FUZZ_LIMIT ?= -max_total_time=$(FUZZ_SECONDS)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

LIBRARIES := libbpf yaml-0.1 libsystemd jansson libmd libseccomp
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wundef -Wstrict-prototypes -Wmissing-prototypes
HOST_FLAGS := -std=gnu2x -D_GNU_SOURCE -Iinclude -Iuserspace -isystem build $(WARNINGS) \
	$(shell pkg-config --cflags $(LIBRARIES))
HOST_LIBS := -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -lresolv
HARDEN := -fPIE -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
HARDEN_LINK := -pie -Wl,-z,relro,-z,now,-z,noexecstack
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
BPF_ARCH := $(patsubst x86_64,x86,$(patsubst aarch64,arm64,$(MACHINE)))
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -std=gnu11 -D__TARGET_ARCH_$(BPF_ARCH) -Ibpf -Iinclude \
	-idirafter $(PKG_CONFIG_SYSROOT_DIR)/usr/include/$(MACHINE)-linux-gnu \
	-fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra -Werror -Wno-unused-parameter

SOURCES := $(sort $(shell find userspace -name '*.c'))
LIBRARY_SOURCES := $(filter-out %/main.c,$(SOURCES))
BPF_SOURCES := $(filter-out bpf/auto_attach/%,$(wildcard bpf/*/*.bpf.c))
UNIT_SOURCES := $(wildcard tests/unit/*.c)
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
PROBE_SOURCES := $(wildcard tests/probe/*.c)
BENCH_SOURCES := $(wildcard tests/bench/*.c)

# What must exist before any host source is compiled or linted.
GENERATED := build/agentguard.skel.h build/exec_hold.skel.h build/builtin.inc
PROGRAM_FOLDERS := client daemon worker resolver namespace_setup fileserver
program = build/$(patsubst %-client,%,agentguard-$(subst _,-,$(1)))
PROGRAMS := $(foreach folder,$(PROGRAM_FOLDERS),$(call program,$(folder)))
FUZZERS := $(FUZZ_SOURCES:tests/fuzz/%.c=build/fuzz-%)
BENCH_PROGRAMS := $(BENCH_SOURCES:tests/bench/%.c=build/bench-%)

# $(call objects,FLAVOUR,SOURCES)
objects = $(patsubst %.c,build/$(1)/%.o,$(2))
# -MD, because the skeleton is included as a system header to keep its warnings out.
COMPILE = -MD -MP -c $< -o $@
step = @mkdir -p $(@D) && printf '  %-7s %s\n' $(1) $@
Q := $(if $(V),,@)

.PHONY: all guest-programs manuals install deb clean format lint lint-all check-layout root-lines bench demo fuzz \
	test test-unit test-fuzz test-guest test-namespace test-long test-daily test-release test-agents

all: $(PROGRAMS)

guest-programs: all build/probe build/differ

# The kernel side

build/bpf/%.bpf.o: bpf/%.bpf.c
	$(call step,BPF)
	$(Q)$(CLANG) $(BPF_FLAGS) $(COMPILE)

# Linking keeps BTF and drops DWARF.
build/agentguard.bpf.o: $(BPF_SOURCES:%.c=build/%.o)
build/exec_hold.bpf.o: build/bpf/auto_attach/exec_hold.bpf.o
build/agentguard.bpf.o build/exec_hold.bpf.o:
	$(call step,LINK)
	$(Q)$(BPFTOOL) gen object $@ $^

build/%.skel.h: build/%.bpf.o
	$(call step,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf >$@

# The folders are listed too, so that a removed profile is noticed.
build/builtin.inc: scripts/embed-policies $(wildcard userspace/lib/policy/builtin/* userspace/lib/policy/builtin/*/*)
	$(call step,EMBED)
	$(Q)$< $(sort $(filter %.yaml,$^)) >$@

# The host side, in three flavours

build/release/%.o: %.c | $(GENERATED)
	$(call step,CC)
	$(Q)$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(HARDEN) -ffunction-sections $(CFLAGS) $(COMPILE)

build/sanitized/%.o: %.c | $(GENERATED)
	$(call step,CC)
	$(Q)$(CC) $(HOST_FLAGS) $(SANITIZE) $(COMPILE)

build/fuzzing/%.o: %.c | $(GENERATED)
	$(call step,CC)
	$(Q)$(CLANG) $(HOST_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link $(COMPILE)

# From an archive, a test program takes only the objects that it needs.
build/release/library.a: $(call objects,release,$(LIBRARY_SOURCES))
build/sanitized/library.a: $(call objects,sanitized,$(LIBRARY_SOURCES))
build/fuzzing/library.a: $(call objects,fuzzing,$(LIBRARY_SOURCES))
build/%.a:
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcsT $@ $^

# A program links its own folder, these folders of userspace/lib and these libraries, and nothing else. So the linker
# keeps the parsers of users' files out of root's programs. A folder may use only those that follow it.
LIB_FOLDERS := policy review vet undo protocol namespace daemon_settings compiled_policy yaml redact events base
client_FOLDERS := $(LIB_FOLDERS)
client_LIBS := yaml-0.1 jansson libmd
daemon_FOLDERS := protocol namespace daemon_settings compiled_policy yaml events base
daemon_LIBS := libbpf libsystemd yaml-0.1 jansson libmd
worker_FOLDERS := $(filter-out daemon_settings,$(LIB_FOLDERS))
worker_LIBS := yaml-0.1 jansson libmd
resolver_FOLDERS := compiled_policy base
resolver_LIBS := jansson
resolver_FLAGS := -lresolv
namespace_setup_FOLDERS := namespace compiled_policy base
namespace_setup_LIBS := jansson
fileserver_FOLDERS := review vet undo namespace compiled_policy events base
fileserver_LIBS := libseccomp jansson libmd

sources_in = $(filter userspace/$(1)/%,$(SOURCES))
$(foreach folder,$(LIB_FOLDERS),$(eval build/release/$(folder).a: $(call objects,release,$(call sources_in,lib/$(folder)))))

define link_program
$(call program,$(1)): $(call objects,release,$(call sources_in,$(1))) $($(1)_FOLDERS:%=build/release/%.a)
	$$(call step,LINK)
	$$(Q)$$(CC) $$(CFLAGS) $$(HARDEN_LINK) $$(LDFLAGS) $$^ -Wl,--gc-sections,--as-needed,-Map=build/release/$(1).map \
		$$(shell pkg-config --libs $($(1)_LIBS)) $($(1)_FLAGS) -o $$@
endef
$(foreach folder,$(PROGRAM_FOLDERS),$(eval $(call link_program,$(folder))))

build/unit: $(call objects,sanitized,$(UNIT_SOURCES)) build/sanitized/library.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZE) $^ $(HOST_LIBS) -lcriterion -o $@

build/fuzz-%: build/fuzzing/tests/fuzz/%.o build/fuzzing/library.a
	$(call step,LINK)
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ $(HOST_LIBS) -o $@

# Static, so that it opens no file but those that a test names.
build/probe: $(call objects,release,$(PROBE_SOURCES))
	$(call step,LINK)
	$(Q)$(CC) -static -pthread $^ -o $@

build/differ: $(call objects,release,$(wildcard tests/differential/*.c)) build/release/library.a
	$(call step,LINK)
	$(Q)$(CC) $^ $(HOST_LIBS) -o $@

build/bench-%: build/release/tests/bench/%.o build/release/library.a
	$(call step,LINK)
	$(Q)$(CC) $^ $(HOST_LIBS) -o $@

# Installing

manuals: build/agentguard.1

build/%.1: docs/man/%.1.scd
	$(call step,MAN)
	$(Q)scdoc <$< >$@

SHARE = $(DESTDIR)$(PREFIX)/share

# The programs find each other in their own folder.
install: $(PROGRAMS) manuals
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/libexec/agentguard $(PROGRAMS)
	mkdir -p $(DESTDIR)$(PREFIX)/bin
	ln -sf ../libexec/agentguard/agentguard $(DESTDIR)$(PREFIX)/bin/agentguard
	install -D -m 644 -t $(SHARE)/man/man1 build/agentguard.1
	install -D -m 644 -t $(SHARE)/agentguard userspace/lib/policy/policy.schema.json
	install -D -m 644 packaging/completions/agentguard.bash $(SHARE)/bash-completion/completions/agentguard
	install -D -m 644 packaging/completions/agentguard.zsh $(DESTDIR)$(ZSH_DIR)/_agentguard
	install -D -m 644 -t $(SHARE)/fish/vendor_completions.d packaging/completions/agentguard.fish
	install -D -m 644 packaging/sysusers.conf $(DESTDIR)$(PREFIX)/lib/sysusers.d/agentguard.conf
	install -D -m 644 -t $(DESTDIR)$(UNIT_DIR) packaging/systemd/*

deb:
	scripts/copy-source build/deb/agentguard
	cd build/deb/agentguard && mv packaging/debian . && env -u MAKEFLAGS dpkg-buildpackage -b --no-sign
	cp build/deb/agentguard_*.deb build

clean:
	rm -rf build

# Tests. FILTER is a Criterion pattern such as 'hosts/*', and PYTEST holds arguments for pytest.

test-unit: build/unit
	build/unit $(if $(FILTER),--filter '$(FILTER)')

test-guest: guest-programs
	scripts/test-guest '$(KERNELS)' -m 'not long' $(PYTEST)

test-fuzz:
	$(MAKE) fuzz FUZZ_LIMIT='-seed=1 -runs=20000 -verbosity=0'

test: test-unit guest-programs
	scripts/install-tools
	scripts/test-matrix

test-namespace: guest-programs
	GUEST_TIMEOUT=14400 scripts/test-guest '$(KERNELS)' --backend=namespace -m 'not long' $(PYTEST)

# The last release, which the test of an upgrade starts from. It needs `scripts/install-deps --release`.
build/released/agentguard:
	mkdir -p $(@D)/source
	git archive $(RELEASED) | tar -x -C $(@D)/source
	env -u MAKEFLAGS make -C $(@D)/source build/agentguard
	cp $(@D)/source/build/agentguard $@

test-long: guest-programs build/released/agentguard
	scripts/install-tools --all
	scripts/test-matrix --long

# Needs `scripts/install-deps --daily`.
test-daily: guest-programs
	scripts/install-tools --all
	scripts/test-matrix --daily

# Needs `scripts/install-deps --release`.
test-release: guest-programs deb
	lintian --fail-on error,warning build/deb/agentguard_*.changes
	cp /var/lib/dpkg/status build/deb
	scripts/test-guest 6.12 tests/release
	scripts/check-builds
	$(MAKE) test-guest KERNELS=7

# The agents need Node 22, which comes from conda-forge where the machine's is older.
test-agents: guest-programs
	scripts/install-deps --agents
	scripts/install-tools --all
	rm -rf build/agents
	install -D -m 644 tests/agents/package.json build/agents/package.json
	npm install --no-audit --no-fund --prefix build/agents
	scripts/test-native tests/agents $(PYTEST)
	GUEST_TIMEOUT=7200 scripts/test-guest '$(lastword $(KERNELS))' tests/agents $(PYTEST)

bench: guest-programs $(BENCH_PROGRAMS)
	tests/bench/run $(BENCH)

demo: all
	scripts/demo

fuzz: $(FUZZERS:build/%=run-%)

run-fuzz-%: build/fuzz-%
	@mkdir -p build/corpus/$*
	$< $(FUZZ_LIMIT) -artifact_prefix=build/ build/corpus/$* $(wildcard tests/fuzz/corpus/$*)

# Lint. `make lint FILES='a.c b.h'` checks only those.

C_FILES := $(sort $(shell find bpf include userspace tests -name '*.[ch]'))
SCRIPTS := $(wildcard .ci/run scripts/* scripts/*/* tests/*/*.sh packaging/*/*)
SHELL_FILES := $(shell grep -lsE '^.!.*\b(ba)?sh$$' $(SCRIPTS) /dev/null) packaging/completions/agentguard.bash
PYTHON_FILES := $(wildcard tests/*.py tests/*/*.py) scripts/check-layout scripts/root-lines
FILES ?= $(C_FILES) $(SHELL_FILES) $(PYTHON_FILES)

format:
	$(Q)clang-format -i $(filter %.c %.h,$(FILES))

lint:
	@$(MAKE) -k $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc)) --output-sync lint-all

lint-all: $(FILES:%=build/lint/%.ok)

check-layout: $(PROGRAMS)
	scripts/check-layout $(LIB_FOLDERS)

root-lines: $(PROGRAMS)
	scripts/root-lines

# Runs clang-tidy, which includes the static analyser, and notes which headers the file reads.
define lint_c
	$(call step,LINT)
	$(Q)clang-format --dry-run -Werror $<
	$(Q)clang-tidy --quiet $< -- $(1) -fno-caret-diagnostics
	$(Q)$(CLANG) $(1) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@touch $@
endef

build/lint/%.bpf.c.ok: %.bpf.c .clang-format .clang-tidy
	$(call lint_c,$(BPF_FLAGS))

build/lint/%.c.ok: %.c .clang-format .clang-tidy | $(GENERATED)
	$(call lint_c,$(HOST_FLAGS))

build/lint/%.h.ok: %.h .clang-format
	$(call step,LINT)
	$(Q)clang-format --dry-run -Werror $< && touch $@

$(PYTHON_FILES:%=build/lint/%.ok): build/lint/%.ok: % .flake8
	$(call step,LINT)
	$(Q)flake8 $< && touch $@

build/lint/%.ok: %
	$(call step,LINT)
	$(Q)shellcheck -x $< && touch $@

-include $(shell find $(addprefix build/,bpf release sanitized fuzzing lint) -name '*.d' 2>/dev/null)
