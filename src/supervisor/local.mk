libgateway_a_SOURCES += \
	src/supervisor/crash_report.c src/supervisor/crash_report.h \
	src/supervisor/death.c \
	src/supervisor/far_runner.h \
	src/supervisor/frames.c src/supervisor/frames.h \
	src/supervisor/internal.h \
	src/supervisor/lanes.c \
	src/supervisor/link.c src/supervisor/link.h \
	src/supervisor/meter.h \
	src/supervisor/meter_linux.c \
	src/supervisor/protocol.c \
	src/supervisor/reach.c \
	src/supervisor/ring_reader.h \
	src/supervisor/ring_reader_linux.c \
	src/supervisor/runner_spec.c src/supervisor/runner_spec.h \
	src/supervisor/runner_spec_python.c \
	src/supervisor/runner_spec_r.c \
	src/supervisor/supervisor.c src/supervisor/supervisor.h \
	src/supervisor/tasks.c \
	src/supervisor/watchdog.c src/supervisor/watchdog.h

unit_tests += tests/unit/frames
tests_unit_frames_SOURCES = tests/unit/frames.c
tests_unit_frames_LDADD = $(unit_test_libraries)

unit_tests += tests/unit/supervisor
tests_unit_supervisor_SOURCES = tests/unit/supervisor.c
tests_unit_supervisor_LDADD = $(unit_test_libraries)
