libgateway_a_SOURCES += \
	src/lineage/drawing.c src/lineage/drawing.h \
	src/lineage/edits.c src/lineage/edits.h \
	src/lineage/environments.c src/lineage/environments.h \
	src/lineage/folder_calls.c src/lineage/folder_calls.h \
	src/lineage/graph.c src/lineage/graph.h \
	src/lineage/impact.c src/lineage/impact.h \
	src/lineage/lookups.c src/lineage/lookups.h \
	src/lineage/replayable.c src/lineage/replayable.h \
	src/lineage/script.c src/lineage/script.h \
	src/lineage/staleness.c src/lineage/staleness.h \
	src/lineage/summary.c src/lineage/summary.h \
	src/lineage/unknowns.c src/lineage/unknowns.h
