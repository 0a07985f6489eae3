libgateway_a_SOURCES += \
	src/ledger/files_part.c src/ledger/lineage_part.c
