# CELLGATE_LIBRARY(PREFIX, MODULE, DEBIAN-PACKAGE, FEDORA-PACKAGE)
# Finds a library with pkg-config, or notes the package that has it.
AC_DEFUN([CELLGATE_LIBRARY],
  [PKG_CHECK_MODULES([$1], [$2], [],
    [cellgate_missing="${cellgate_missing:+$cellgate_missing, }$2"
     cellgate_debian="$cellgate_debian $3"
     cellgate_fedora="$cellgate_fedora $4"])])

# Stops if any was not found, and names them all at once.
AC_DEFUN([CELLGATE_NAME_MISSING_LIBRARIES],
  [AS_IF([test -n "$cellgate_missing"], [AC_MSG_ERROR([missing: $cellgate_missing
  Debian, Ubuntu: apt install$cellgate_debian
  Fedora, RHEL:   dnf install$cellgate_fedora])])])
