libgateway_a_SOURCES += \
	src/versions/backlog.c src/versions/backlog.h \
	src/versions/content.c src/versions/content.h \
	src/versions/credential.c src/versions/credential.h \
	src/versions/editing.c \
	src/versions/inbox.c src/versions/inbox.h \
	src/versions/journal.c src/versions/journal.h \
	src/versions/known.h \
	src/versions/lease.c src/versions/lease.h \
	src/versions/replacement.c src/versions/replacement.h \
	src/versions/scope.c src/versions/scope.h \
	src/versions/sweep.c src/versions/sweep.h \
	src/versions/undo.c src/versions/undo.h \
	src/versions/undo_plan.c \
	src/versions/upkeep.c src/versions/upkeep.h \
	src/versions/versioner.c src/versions/versioner.h \
	src/versions/wants.c src/versions/wants.h
