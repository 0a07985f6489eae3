rrunnerdir = $(pkgdatadir)/runners/r
dist_rrunner_DATA = \
	src/runners/r/assist.R \
	src/runners/r/cell.R \
	src/runners/r/comms.R \
	src/runners/r/conditions.R \
	src/runners/r/dataflow.R \
	src/runners/r/display.R \
	src/runners/r/effects.R \
	src/runners/r/gateway.R \
	src/runners/r/host.R \
	src/runners/r/packages.R \
	src/runners/r/plots.R \
	src/runners/r/reading.R \
	src/runners/r/references.R \
	src/runners/r/scripts.R \
	src/runners/r/serve.R \
	src/runners/r/session.R \
	src/runners/r/snapshots.R \
	src/runners/r/sources.R \
	src/runners/r/start.R \
	src/runners/r/state.R
rsnapshotdir = $(rrunnerdir)/snapshot
dist_rsnapshot_DATA = \
	src/runners/r/snapshot/loading.R \
	src/runners/r/snapshot/saving.R \
	src/runners/r/snapshot/setup.R \
	src/runners/r/snapshot/values.R

pkglib_LTLIBRARIES += cellgate_r.la
cellgate_r_la_SOURCES = \
	src/runners/r/native/bindings.c src/runners/r/native/bindings.h \
	src/runners/r/native/bridge.c \
	src/runners/r/native/globals.c \
	src/runners/r/native/inbox.c src/runners/r/native/inbox.h \
	src/runners/r/native/loading.c \
	src/runners/r/native/outbox.c src/runners/r/native/outbox.h \
	src/runners/r/native/pieces.c src/runners/r/native/pieces.h \
	src/runners/r/native/rapi.h \
	src/runners/r/native/saving.c \
	src/runners/r/native/values.c src/runners/r/native/values.h \
	src/runners/channel/channel.c src/runners/channel/channel.h src/runners/channel/ring.h \
	$(saver_sources) \
	src/base/alloc.c src/base/array.c src/base/buf.c src/base/clock.c src/base/fs.c \
	src/base/json.c src/base/log.c src/base/map.c src/base/strv.c src/base/text.c
cellgate_r_la_CFLAGS = $(guest_compile_flags) -fvisibility=hidden
cellgate_r_la_LDFLAGS = $(guest_link_flags)
cellgate_r_la_LIBADD = $(JANSSON_LIBS) -ldl
EXTRA_DIST += src/runners/r/.lintr
