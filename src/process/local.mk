libgateway_a_SOURCES += \
	src/process/child.c src/process/child.h \
	src/process/handle.c src/process/handle.h \
	src/process/job.c src/process/job.h \
	src/process/launch.c src/process/launch.h \
	src/process/mailbox.c src/process/mailbox.h \
	src/process/memory.h src/process/memory_linux.c \
	src/process/parent.c src/process/parent.h \
	src/process/platform.h \
	src/process/platform_linux.c \
	src/process/proc_linux.c src/process/proc_linux.h

unit_tests += tests/unit/child
tests_unit_child_SOURCES = tests/unit/child.c
tests_unit_child_LDADD = $(unit_test_libraries)
