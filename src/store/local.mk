libgateway_a_SOURCES += \
	src/store/chunk.c src/store/chunk.h \
	src/store/collect.c \
	src/store/contents.c \
	src/store/digest.c src/store/digest.h \
	src/store/evict.c src/store/evict.h \
	src/store/files.h \
	src/store/hasher.c \
	src/store/import.c \
	src/store/index.c src/store/index.h \
	src/store/pack.c \
	src/store/platform.h \
	src/store/platform_linux.c \
	src/store/promise.c src/store/promise.h \
	src/store/reader.c \
	src/store/safe_path.c src/store/safe_path.h \
	src/store/save.c \
	src/store/stream.h \
	src/store/tally.c src/store/tally.h \
	src/store/verify.c \
	src/store/whole.c \
	src/store/writer.c

unit_tests += tests/unit/store
tests_unit_store_SOURCES = tests/unit/store.c tests/unit/unit.h
tests_unit_store_LDADD = $(unit_test_libraries)
