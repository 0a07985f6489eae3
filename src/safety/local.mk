libgateway_a_SOURCES += \
	src/safety/calls.c \
	src/safety/code.c \
	src/safety/commands.c \
	src/safety/magics.c \
	src/safety/paths.c \
	src/safety/rules.c src/safety/rules.h \
	src/safety/screen.c src/safety/screen.h \
	src/safety/shell.c \
	src/safety/values.c

# Lets the tests ask about thousands of cells, destructive ones too, without running any.
noinst_PROGRAMS = tests/safety/judge
tests_safety_judge_SOURCES = tests/safety/judge.c
