libgateway_a_SOURCES += \
	src/replay/downloads.c src/replay/downloads.h \
	src/replay/history.c src/replay/history.h \
	src/replay/recovery.c src/replay/recovery.h \
	src/replay/replayer.c src/replay/replayer.h \
	src/replay/reproduction.c src/replay/reproduction.h \
	src/replay/scratch.c src/replay/scratch.h \
	src/replay/surroundings.c src/replay/surroundings.h
