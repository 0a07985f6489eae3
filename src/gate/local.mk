libgateway_a_SOURCES += \
	src/gate/admission.c src/gate/admission.h \
	src/gate/credentials.c src/gate/credentials.h \
	src/gate/environment.c src/gate/environment.h \
	src/gate/gate.c src/gate/gate.h \
	src/gate/hook.c src/gate/hook.h \
	src/gate/host_linux.c src/gate/host.h \
	src/gate/libraries.c src/gate/libraries.h \
	src/gate/mounts.c src/gate/mounts.h \
	src/gate/rules.c src/gate/rules.h \
	src/gate/sandbox.c src/gate/sandbox.h \
	src/gate/screen_calls.c \
	src/gate/screen_code.c \
	src/gate/screen_commands.c \
	src/gate/screen_magics.c \
	src/gate/screen_paths.c \
	src/gate/screen_shell.c \
	src/gate/screen_values.c src/gate/screen.h \
	src/gate/selftest.c src/gate/selftest.h \
	src/gate/targets.c src/gate/targets.h \
	src/gate/view.c src/gate/view.h

# Runs inside the sandbox, so it links libc alone and is never sanitized.
probedir = $(pkglibdir)
probe_PROGRAMS = cellgate-probe
cellgate_probe_SOURCES = src/gate/probe.c src/gate/probe.h
cellgate_probe_CFLAGS = $(guest_compile_flags)
cellgate_probe_LDADD =

# Lets the tests ask about thousands of cells, destructive ones too, without running any.
noinst_PROGRAMS = tests/gate/judge
tests_gate_judge_SOURCES = tests/gate/judge.c
