libgateway_a_SOURCES += \
	src/record/capture.c src/record/capture.h \
	src/record/ending.c \
	src/record/generation.h \
	src/record/job_report.c src/record/job_report.h \
	src/record/marks.c src/record/marks.h \
	src/record/lookups.c src/record/lookups.h \
	src/record/record.c src/record/record.h
