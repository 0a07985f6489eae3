libgateway_a_SOURCES += \
	src/sandbox/environment.c src/sandbox/environment.h \
	src/sandbox/host.h \
	src/sandbox/host_linux.c \
	src/sandbox/libraries.c src/sandbox/libraries.h \
	src/sandbox/mounts.c src/sandbox/mounts.h \
	src/sandbox/sandbox.c src/sandbox/sandbox.h \
	src/sandbox/selftest.c src/sandbox/selftest.h \
	src/sandbox/targets.c src/sandbox/targets.h \
	src/sandbox/view.c src/sandbox/view.h

# Runs inside the sandbox, so it links libc alone and is never sanitized.
probedir = $(pkglibdir)
probe_PROGRAMS = cellgate-probe
cellgate_probe_SOURCES = src/sandbox/probe.c src/sandbox/probe.h
cellgate_probe_CFLAGS = $(guest_compile_flags)
cellgate_probe_LDADD =
