libgateway_a_SOURCES += \
	src/ledger/write/cache_tables.c \
	src/ledger/write/checkpointer.c src/ledger/write/checkpointer.h \
	src/ledger/write/clearance.c src/ledger/write/clearance.h \
	src/ledger/write/entry.c src/ledger/write/entry.h \
	src/ledger/write/file_rows.h src/ledger/write/file_tables.c \
	src/ledger/write/forget.c src/ledger/write/forget.h \
	src/ledger/write/ipython_history.c src/ledger/write/ipython_history.h \
	src/ledger/write/job_tables.c \
	src/ledger/write/late_files.c \
	src/ledger/write/lookup_tables.c \
	src/ledger/write/name_tables.c \
	src/ledger/write/notebook_name.c src/ledger/write/notebook_name.h \
	src/ledger/write/output_quota.c src/ledger/write/output_quota.h \
	src/ledger/write/recorder.c src/ledger/write/recorder.h \
	src/ledger/write/snapshot_tables.c src/ledger/write/snapshots.h \
	src/ledger/write/writer.c src/ledger/write/writer.h \
	src/ledger/write/writer_rows.c

unit_tests += tests/unit/recorder
tests_unit_recorder_SOURCES = tests/unit/recorder.c
tests_unit_recorder_LDADD = $(unit_test_libraries)
tests_unit_recorder_LDFLAGS = -Wl,--wrap=platform_is_network_folder
