libgateway_a_SOURCES += \
	src/cell/cell.h src/cell/hiding.h \
	src/cell/labels.c src/cell/source.c \
	src/cell/source.h src/cell/transaction.c
