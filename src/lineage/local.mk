libgateway_a_SOURCES += \
	src/ledger/lineage.c src/ledger/lineage.h \
	src/lineage/drawing.c src/lineage/drawing.h \
	src/lineage/graph.c src/lineage/graph.h
