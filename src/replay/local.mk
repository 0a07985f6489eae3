libgateway_a_SOURCES += \
	src/replay/downloads.c src/replay/downloads.h \
	src/replay/gateway.c src/replay/gateway.h \
	src/replay/history.c src/replay/history.h \
	src/replay/lost.c src/replay/lost.h \
	src/replay/recovery.c src/replay/recovery.h \
	src/replay/refresh.c src/replay/refresh.h \
	src/replay/refresh_files.c src/replay/refresh_files.h \
	src/replay/refresh_plan.c src/replay/refresh_plan.h \
	src/replay/refresh_seat.c src/replay/refresh_seat.h \
	src/replay/refresh_verdict.c src/replay/refresh_verdict.h \
	src/replay/reimport.c src/replay/reimport.h \
	src/replay/replayer.c src/replay/replayer.h \
	src/replay/reproduction.c src/replay/reproduction.h \
	src/replay/restoration.c src/replay/restoration.h \
	src/replay/rewinding.c src/replay/rewinding.h \
	src/replay/rewinding_files.c \
	src/replay/scratch.c src/replay/scratch.h \
	src/replay/side_kernel.c src/replay/side_kernel.h \
	src/replay/staging.c src/replay/staging.h \
	src/replay/supply.c src/replay/supply.h \
	src/replay/surroundings.c src/replay/surroundings.h
