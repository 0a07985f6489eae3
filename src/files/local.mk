libgateway_a_SOURCES += \
	src/files/content.h src/files/observer.h \
	src/ledger/files.c src/ledger/files.h
