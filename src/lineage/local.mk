libgateway_a_SOURCES += \
	src/cli/impact.c src/cli/recover.c src/cli/reproduce.c src/cli/status.c src/cli/why.c \
	src/cli/subject.c src/cli/subject.h \
	src/ledger/lineage.c src/ledger/lineage.h \
	src/lineage/drawing.c src/lineage/drawing.h \
	src/lineage/environments.c src/lineage/environments.h \
	src/lineage/graph.c src/lineage/graph.h \
	src/lineage/history.c src/lineage/history.h \
	src/lineage/impact.c src/lineage/impact.h \
	src/lineage/player.c src/lineage/player.h \
	src/lineage/recovery.c src/lineage/recovery.h \
	src/lineage/replayable.c src/lineage/replayable.h \
	src/lineage/reproduction.c src/lineage/reproduction.h \
	src/lineage/script.c src/lineage/script.h \
	src/lineage/stage.c src/lineage/stage.h \
	src/lineage/staleness.c src/lineage/staleness.h
