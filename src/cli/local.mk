libgateway_a_SOURCES += \
	src/cli/cli.c src/cli/cli.h \
	src/cli/command.h \
	src/cli/destination.c src/cli/destination.h \
	src/cli/filter.c src/cli/filter.h \
	src/cli/interpreter.c src/cli/interpreter.h \
	src/cli/ipynb.c src/cli/ipynb.h \
	src/cli/kernelspec.c src/cli/kernelspec.h \
	src/cli/labextension.c src/cli/labextension.h \
	src/cli/operands.c \
	src/cli/print.c src/cli/print.h \
	src/cli/space.c src/cli/space.h \
	src/cli/subject.c src/cli/subject.h \
	src/cli/table.c src/cli/table.h

bin_PROGRAMS += cellgate
cellgate_SOURCES = src/cli/main.c
