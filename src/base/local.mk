libgateway_a_SOURCES += \
	src/base/alloc.c src/base/alloc.h \
	src/base/array.c src/base/array.h \
	src/base/blob.c src/base/blob.h \
	src/base/buf.c src/base/buf.h \
	src/base/clock.c src/base/clock.h \
	src/base/fs.c src/base/fs.h \
	src/base/ids.c src/base/ids.h \
	src/base/json.c src/base/json.h \
	src/base/log.c src/base/log.h \
	src/base/loop.c src/base/loop.h \
	src/base/map.c src/base/map.h \
	src/base/pipe_writer.c src/base/pipe_writer.h \
	src/base/strv.c src/base/strv.h \
	src/base/text.c src/base/text.h \
	src/base/time_text.c src/base/time_text.h \
	src/base/worker.c src/base/worker.h

unit_tests += tests/unit/base
tests_unit_base_SOURCES = tests/unit/base.c
tests_unit_base_LDADD = $(unit_test_libraries)
