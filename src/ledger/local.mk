libgateway_a_SOURCES += \
	src/ledger/connection.h \
	src/ledger/create.c \
	src/ledger/fault.c \
	src/ledger/ledger.c src/ledger/ledger.h \
	src/ledger/locks_linux.c \
	src/ledger/owner.c src/ledger/owner.h \
	src/ledger/platform.h \
	src/ledger/platform_linux.c \
	src/ledger/row_list.c src/ledger/row_list.h \
	src/ledger/schema.c src/ledger/schema.h \
	src/ledger/sql.c src/ledger/sql.h \
	src/ledger/table_group.h \
	src/ledger/wal.c src/ledger/wal.h \
	src/ledger/workspace.c src/ledger/workspace.h

unit_tests += tests/unit/wal
tests_unit_wal_SOURCES = tests/unit/wal.c
tests_unit_wal_LDADD = $(unit_test_libraries)
