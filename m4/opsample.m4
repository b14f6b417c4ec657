dnl Checks for what the build needs. Whatever is missing is collected, so that one message names
dnl all of it.

dnl OPSAMPLE_MISSING(WHAT, APT-PACKAGE, DNF-PACKAGE)
AC_DEFUN([OPSAMPLE_MISSING], [
  opsample_missing="$opsample_missing
  $1"
  opsample_apt="$opsample_apt $2"
  AS_CASE(["$opsample_dnf "], [*" $3 "*], [], [opsample_dnf="$opsample_dnf $3"])])

dnl OPSAMPLE_MODULE(PREFIX, PKG-CONFIG-MODULES, APT-PACKAGE, DNF-PACKAGE)
AC_DEFUN([OPSAMPLE_MODULE],
  [PKG_CHECK_MODULES([$1], [$2], [], [OPSAMPLE_MISSING([$2], [$3], [$4])])])

dnl OPSAMPLE_LIBRARY(PREFIX, HEADER, LINKER-FLAGS, EXPRESSION, APT-PACKAGE, DNF-PACKAGE)
AC_DEFUN([OPSAMPLE_LIBRARY], [
  AC_MSG_CHECKING([for $2])
  opsample_libs=$LIBS
  LIBS="$3 $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$2>]], [[$4;]])],
    [AC_MSG_RESULT([yes])
     AC_SUBST([$1_LIBS], [$3])],
    [AC_MSG_RESULT([no])
     OPSAMPLE_MISSING([$2], [$5], [$6])])
  LIBS=$opsample_libs])

AC_DEFUN([OPSAMPLE_STOP_IF_MISSING],
  [AS_IF([test -n "$opsample_missing"],
    [AC_MSG_ERROR([these are missing or too old:$opsample_missing
On Debian or Ubuntu:  sudo apt-get install$opsample_apt
On Fedora, or on RHEL with EPEL and CRB:  sudo dnf install$opsample_dnf])])])
