libgateway_a_SOURCES += \
	src/capture/activity.c src/capture/activity.h \
	src/capture/address.c src/capture/address.h \
	src/capture/announce.c src/capture/announce.h \
	src/capture/conclude.c \
	src/capture/event.c src/capture/event.h \
	src/capture/event_thread.c src/capture/event_thread.h \
	src/capture/figure.c src/capture/figure.h \
	src/capture/job_news.c \
	src/capture/guests.c src/capture/guests.h \
	src/capture/jobs.c src/capture/jobs.h \
	src/capture/lookups.c src/capture/lookups.h \
	src/capture/losses.c \
	src/capture/monitor.c src/capture/monitor.h \
	src/capture/observer.c src/capture/observer.h \
	src/capture/old_bytes.c \
	src/capture/preload.c src/capture/preload.h \
	src/capture/receipts.c src/capture/receipts.h \
	src/capture/removals.c src/capture/removals.h \
	src/capture/renames.c \
	src/capture/reported.c src/capture/reported.h \
	src/capture/scan.c \
	src/capture/second_look.c \
	src/capture/sources.c src/capture/sources.h \
	src/capture/touch.h \
	src/capture/trace_reader.c src/capture/trace_reader.h \
	src/capture/unkept.c \
	src/capture/waiting.c src/capture/waiting.h

unit_tests += tests/unit/trace_reader
tests_unit_trace_reader_SOURCES = tests/unit/trace_reader.c
tests_unit_trace_reader_LDADD = $(unit_test_libraries)
