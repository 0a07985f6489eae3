pkglib_LTLIBRARIES += cellgate_trace3.la
cellgate_trace3_la_SOURCES = \
	src/trace/callers.c src/trace/descriptors.c src/trace/exec.c src/trace/libraries.c \
	src/trace/link.c src/trace/listings.c src/trace/names.c src/trace/opens.c \
	src/trace/paths.c src/trace/places.c src/trace/plain.c src/trace/programs.c \
	src/trace/protocol.h src/trace/questions.c src/trace/ranges.c src/trace/sockets.c \
	src/trace/streams.c src/trace/syscall.c src/trace/tracer.h src/trace/walks.c
cellgate_trace3_la_SOURCES += \
	src/trace/aio.c src/trace/jobs.c src/trace/owners.c src/trace/seccomp.c \
	src/trace/spawn.c src/trace/symbols.c
cellgate_trace3_la_CFLAGS = $(guest_compile_flags) -fvisibility=hidden
# Bound at load: the lazy resolver needs more stack than a signal handler may have.
cellgate_trace3_la_LDFLAGS = $(guest_link_flags) -Wl,-z,now -Wl,--as-needed \
	-Wl,--version-script=$(srcdir)/src/trace/versions.map
EXTRA_cellgate_trace3_la_DEPENDENCIES = src/trace/versions.map
EXTRA_DIST += src/trace/versions.map
