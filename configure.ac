AC_PREREQ([2.69])
AC_INIT([cellgate], [0.2.0])
AC_CONFIG_SRCDIR([src/base/loop.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
# Packages turn it off, since not every tool that unpacks a release keeps the times of its files.
AM_MAINTAINER_MODE([enable])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

AC_CHECK_PROG([have_pkg_config], [pkg-config], [yes], [no])
AS_IF([test "$have_pkg_config" = no && test -z "$PKG_CONFIG"],
      [AC_MSG_ERROR([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

CELLGATE_LIBRARY([ZMQ], [libzmq >= 4.3], [libzmq3-dev], [zeromq-devel])
CELLGATE_LIBRARY([CRYPTO], [libcrypto >= 3.0], [libssl-dev], [openssl-devel])
CELLGATE_LIBRARY([JANSSON], [jansson >= 2.13], [libjansson-dev], [jansson-devel])
CELLGATE_LIBRARY([UUID], [uuid], [uuid-dev], [libuuid-devel])
CELLGATE_LIBRARY([SQLITE], [sqlite3 >= 3.37], [libsqlite3-dev], [sqlite-devel])
CELLGATE_LIBRARY([ZSTD], [libzstd >= 1.4], [libzstd-dev], [libzstd-devel])
CELLGATE_LIBRARY([XXHASH], [libxxhash >= 0.8], [libxxhash-dev], [xxhash-devel])
CELLGATE_LIBRARY([ZLIB], [zlib], [zlib1g-dev], [zlib-devel])
CELLGATE_LIBRARY([ZIP], [libzip >= 1.5], [libzip-dev], [libzip-devel])
CELLGATE_NAME_MISSING_LIBRARIES
AC_PATH_PROGS([DIFF], [gdiff diff])
AC_DEFINE_UNQUOTED([DIFF_PROGRAM], ["$DIFF"])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla"
WARNING_CFLAGS="$WARNING_CFLAGS -Wno-unused-parameter"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([sanitizers],
              [AS_HELP_STRING([--enable-sanitizers], [build the gateway with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])

# Lets the program find its runners before it is installed.
AC_CONFIG_COMMANDS([cellgate.srcdir], [printf '%s\n' "$ac_abs_top_srcdir" > cellgate.srcdir])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
