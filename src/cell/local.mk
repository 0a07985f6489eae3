libgateway_a_SOURCES += \
	src/cell/cell.h \
	src/cell/command_line.c src/cell/command_line.h \
	src/cell/hiding.c src/cell/hiding.h \
	src/cell/labels.c \
	src/cell/source.c src/cell/source.h \
	src/cell/steps.c src/cell/steps.h \
	src/cell/transaction.c

unit_tests += tests/unit/transaction
tests_unit_transaction_SOURCES = tests/unit/transaction.c
tests_unit_transaction_LDADD = $(unit_test_libraries)
