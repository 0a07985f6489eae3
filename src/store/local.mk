libgateway_a_SOURCES += \
	src/store/digest.c src/store/digest.h \
	src/store/evict.h src/store/stream.h \
	src/store/platform.h \
	src/store/platform_linux.c \
	src/store/safe_path.c src/store/safe_path.h \
	src/store/store.c src/store/store.h
