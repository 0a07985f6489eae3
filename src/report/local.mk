libgateway_a_SOURCES += \
	src/report/cells.c \
	src/report/html.c src/report/html.h \
	src/report/lineage.c \
	src/report/outputs.c \
	src/report/overview.c \
	src/report/page.h \
	src/report/report.c src/report/report.h \
	src/report/terminal.c

reportdir = $(pkgdatadir)/report
dist_report_DATA = \
	src/report/frames.js src/report/lineage.js src/report/markdown.js src/report/report.css \
	src/report/search.js src/report/sketch.js
