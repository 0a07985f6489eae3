libgateway_a_SOURCES += \
	src/compare/archives.c src/compare/archives.h \
	src/compare/equivalence.c src/compare/equivalence.h \
	src/compare/lines.c src/compare/lines.h \
	src/compare/markup.c \
	src/compare/masking.c src/compare/masking.h \
	src/compare/pdf.c \
	src/compare/sheet.c src/compare/sheet.h \
	src/compare/sheet_changes.c src/compare/sheet_changes.h \
	src/compare/side.c src/compare/side.h
