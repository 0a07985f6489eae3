bin_PROGRAMS += cellgate
cellgate_SOURCES = src/cli/main.c

libgateway_a_SOURCES += \
	src/cli/cli.c src/cli/cli.h src/cli/command.h src/cli/operands.c \
	src/cli/destination.c src/cli/destination.h \
	src/cli/check.c src/cli/export.c src/cli/forget.c src/cli/log.c src/cli/sessions.c \
	src/cli/filter.c src/cli/filter.h \
	src/cli/show.c src/cli/show.h src/cli/show_facts.c src/cli/show_output.c \
	src/cli/ipynb.c src/cli/ipynb.h \
	src/cli/print.c src/cli/print.h \
	src/cli/table.c src/cli/table.h
