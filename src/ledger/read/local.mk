libgateway_a_SOURCES += \
	src/ledger/read/cache.c src/ledger/read/cache.h \
	src/ledger/read/cells.c src/ledger/read/cells.h \
	src/ledger/read/check.c src/ledger/read/check.h \
	src/ledger/read/files.c src/ledger/read/files.h \
	src/ledger/read/history.c src/ledger/read/history.h \
	src/ledger/read/jobs.h \
	src/ledger/read/lineage.c src/ledger/read/lineage.h \
	src/ledger/read/lookups.c src/ledger/read/lookups.h \
	src/ledger/read/naming.c src/ledger/read/naming.h \
	src/ledger/read/notebook_outputs.c \
	src/ledger/read/notebooks.c src/ledger/read/notebooks.h \
	src/ledger/read/output_rows.h \
	src/ledger/read/outputs.c src/ledger/read/outputs.h \
	src/ledger/read/sessions.c src/ledger/read/sessions.h \
	src/ledger/read/snapshots.c src/ledger/read/snapshots.h
