libgateway_a_SOURCES += \
	src/syntax/literals.c src/syntax/literals.h \
	src/syntax/python.c \
	src/syntax/r.c \
	src/syntax/scanner.c src/syntax/scanner.h \
	src/syntax/shell.c \
	src/syntax/tokens.c src/syntax/tokens.h
