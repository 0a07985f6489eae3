libgateway_a_SOURCES += \
	src/snapshot/manifest.c src/snapshot/manifest.h \
	src/snapshot/receiver.c src/snapshot/receiver.h \
	src/snapshot/secrets.c src/snapshot/secrets.h
