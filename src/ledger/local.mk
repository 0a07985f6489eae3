libgateway_a_SOURCES += \
	src/ledger/allowance.c src/ledger/allowance.h \
	src/ledger/check.c src/ledger/check.h \
	src/ledger/forget.c src/ledger/forget.h \
	src/ledger/entry.c src/ledger/entry.h \
	src/ledger/format.c src/ledger/format.h \
	src/ledger/history.c src/ledger/history.h \
	src/ledger/ipython_history.c src/ledger/ipython_history.h \
	src/ledger/keeper.c src/ledger/keeper.h \
	src/ledger/recorder.c src/ledger/recorder.h \
	src/ledger/scribe.c src/ledger/scribe.h src/ledger/scribe_rows.c \
	src/ledger/upkeep.c src/ledger/upkeep.h \
	src/ledger/cells.c src/ledger/cells.h \
	src/ledger/connection.h src/ledger/create.c src/ledger/fault.c \
	src/ledger/ledger.c src/ledger/ledger.h \
	src/ledger/output_rows.h src/ledger/outputs.c src/ledger/outputs.h src/ledger/shown.c \
	src/ledger/owner.c src/ledger/owner.h \
	src/ledger/part.h src/ledger/files_part.c src/ledger/lineage_part.c \
	src/ledger/platform.h src/ledger/platform_linux.c \
	src/ledger/schema.c src/ledger/schema.h \
	src/ledger/sessions.c src/ledger/sessions.h \
	src/ledger/sql.c src/ledger/sql.h \
	src/ledger/workspace.c src/ledger/workspace.h

unit_tests += tests/unit/recorder
tests_unit_recorder_SOURCES = tests/unit/recorder.c
tests_unit_recorder_LDADD = $(unit_test_libraries)
tests_unit_recorder_LDFLAGS = -Wl,--wrap=platform_is_network_folder
