saver_sources = \
	src/runners/saver/foreman_linux.c src/runners/saver/internal.h src/runners/saver/saver.h \
	src/runners/saver/seal_linux.c src/runners/saver/worker.c
