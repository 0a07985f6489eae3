libgateway_a_SOURCES += \
	src/cli/gc.c src/cli/restore.c src/cli/versions.c \
	src/cli/versions.h src/files/activity.c src/files/activity.h \
	src/files/announce.c src/files/announce.h src/files/conclude.c \
	src/files/content.c src/files/content.h src/files/credential.c \
	src/files/credential.h src/files/digest.c src/files/digest.h \
	src/files/event.c src/files/event.h src/files/feed.c \
	src/files/feed.h src/files/figure.c src/files/figure.h \
	src/files/journal.c src/files/journal.h src/files/keeper.c \
	src/files/keeper.h src/files/lease.c src/files/lease.h \
	src/files/map.c src/files/map.h src/files/observer.c \
	src/files/observer.h src/files/place.c src/files/place.h \
	src/files/platform.h src/files/platform_linux.c src/files/preload.c \
	src/files/preload.h src/files/receipts.c src/files/receipts.h \
	src/files/reported.c src/files/reported.h src/files/scan.c \
	src/files/scope.c src/files/scope.h src/files/store.c \
	src/files/store.h src/files/sweep.c src/files/sweep.h \
	src/files/touch.h src/files/undo.c src/files/undo.h \
	src/files/watcher.c src/files/watcher.h src/ledger/files.c \
	src/ledger/files.h

unit_tests += tests/unit/feed
tests_unit_feed_SOURCES = tests/unit/feed.c
tests_unit_feed_LDADD = $(unit_test_libraries)
