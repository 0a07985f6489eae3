ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src \
	-DBINDIR='"$(bindir)"' -DPKGDATADIR='"$(pkgdatadir)"' -DPKGLIBDIR='"$(pkglibdir)"' \
	$(ZMQ_CFLAGS) $(CRYPTO_CFLAGS) $(JANSSON_CFLAGS) $(UUID_CFLAGS) $(SQLITE_CFLAGS) \
	$(ZSTD_CFLAGS) $(XXHASH_CFLAGS) $(ZLIB_CFLAGS) $(ZIP_CFLAGS)

# What is loaded into users' programs is never sanitized, since they are not.
guest_compile_flags = -std=c11 -pthread $(WARNING_CFLAGS)
guest_link_flags = -module -shared -avoid-version
AM_CFLAGS = $(guest_compile_flags) $(SANITIZER_CFLAGS)

LDADD = libgateway.a $(ZMQ_LIBS) $(CRYPTO_LIBS) $(JANSSON_LIBS) $(UUID_LIBS) $(SQLITE_LIBS) \
	$(ZSTD_LIBS) $(XXHASH_LIBS) $(ZLIB_LIBS) $(ZIP_LIBS) -lm
unit_test_libraries = $(LDADD) $(CMOCKA_LIBS)

bin_PROGRAMS =
noinst_LIBRARIES = libgateway.a
libgateway_a_SOURCES =
pkglib_LTLIBRARIES =
unit_tests =
EXTRA_DIST = README.md CONTRIBUTING.md docs
CLEANFILES =
DISTCLEANFILES = cellgate.srcdir

include src/base/local.mk
include src/config/local.mk
include src/process/local.mk
include src/record/local.mk
include src/wire/local.mk
include src/linger/local.mk
include src/syntax/local.mk
include src/cell/local.mk
include src/ledger/local.mk
include src/ledger/read/local.mk
include src/ledger/write/local.mk
include src/supervisor/local.mk
include src/safety/local.mk
include src/sandbox/local.mk
include src/gate/local.mk
include src/store/local.mk
include src/snapshot/local.mk
include src/versions/local.mk
include src/compare/local.mk
include src/capture/local.mk
include src/launcher/local.mk
include src/lineage/local.mk
include src/replay/local.mk
include src/cache/local.mk
include src/report/local.mk
include src/kernel/local.mk
include src/cli/local.mk
include src/cli/commands/local.mk
include src/trace/local.mk
include src/runners/saver/local.mk
include src/runners/python/local.mk
include src/runners/r/local.mk
include src/labextension/local.mk
include kernelspec/local.mk
include tools/local.mk

if HAVE_CMOCKA
check_PROGRAMS = $(unit_tests)
TESTS = $(unit_tests)
else
check-local:
	@echo "make check needs cmocka: install libcmocka-dev and run configure again" >&2; exit 1
endif
