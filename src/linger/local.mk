libgateway_a_SOURCES += \
	src/linger/card.c src/linger/card.h \
	src/linger/platform.h src/linger/platform_linux.c \
	src/linger/tether.c src/linger/tether.h
