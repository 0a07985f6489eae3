libgateway_a_SOURCES += \
	src/config/credentials.c src/config/credentials.h \
	src/config/job.h src/config/notebook.h \
	src/config/platform.h src/config/platform_linux.c \
	src/config/resources.c src/config/resources.h \
	src/config/settings.c src/config/settings.h
