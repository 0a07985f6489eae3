# CELLGATE_LIBRARY(PREFIX, MODULE, DEBIAN-PACKAGE, FEDORA-PACKAGE)
# Finds a library with pkg-config, or stops and names the package that has it.
AC_DEFUN([CELLGATE_LIBRARY],
  [PKG_CHECK_MODULES([$1], [$2], [],
    [AC_MSG_ERROR([$2 is missing: install $3 (Debian, Ubuntu) or $4 (Fedora, RHEL)])])])
