libgateway_a_SOURCES += \
	src/cache/delivery.c \
	src/cache/files.c \
	src/cache/hindrances.c \
	src/cache/internal.h \
	src/cache/moment.c \
	src/cache/names.c \
	src/cache/search.c src/cache/search.h \
	src/cache/surroundings.c
