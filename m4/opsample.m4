dnl Checks for libraries. The missing ones are collected, so that one message names all of their
dnl packages.

dnl OPSAMPLE_MODULE(PREFIX, PKG-CONFIG-MODULES, DEBIAN-PACKAGE)
AC_DEFUN([OPSAMPLE_MODULE],
  [PKG_CHECK_MODULES([$1], [$2], [], [opsample_missing="$opsample_missing $3"])])

dnl OPSAMPLE_LIBRARY(PREFIX, HEADER, LINKER-FLAGS, EXPRESSION, DEBIAN-PACKAGE)
AC_DEFUN([OPSAMPLE_LIBRARY], [
  AC_MSG_CHECKING([for $2])
  opsample_libs=$LIBS
  LIBS="$3 $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$2>]], [[$4;]])],
    [AC_MSG_RESULT([yes])
     AC_SUBST([$1_LIBS], [$3])],
    [AC_MSG_RESULT([no])
     opsample_missing="$opsample_missing $5"])
  LIBS=$opsample_libs])

AC_DEFUN([OPSAMPLE_STOP_IF_MISSING],
  [AS_IF([test -n "$opsample_missing"],
    [AC_MSG_ERROR([libraries are missing. On Debian or Ubuntu: sudo apt-get install$opsample_missing])])])
