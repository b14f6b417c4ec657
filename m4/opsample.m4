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

dnl The programs that unwind in the kernel are built if they can be.
AC_DEFUN([OPSAMPLE_BPF], [
  AC_ARG_ENABLE([bpf],
    [AS_HELP_STRING([--disable-bpf], [leave out the BPF programs, which need clang and libbpf])])
  AC_ARG_VAR([BPF_CLANG], [the clang that compiles the BPF programs])
  have_bpf=no
  AS_CASE([$host_cpu], [x86_64], [bpf_for=X86_64], [aarch64], [bpf_for=ARM64], [bpf_for=])
  AS_IF([test "x$enable_bpf" != xno && test -n "$bpf_for"], [
    AC_CHECK_PROGS([BPF_CLANG], [clang clang-21 clang-20 clang-19 clang-18 clang-17 clang-16 clang-15 clang-14])
    PKG_CHECK_MODULES([LIBBPF], [libbpf >= 1.0], [have_bpf=yes], [have_bpf=no])
    dnl clang knows of no system headers for BPF, so it gets those of the C++ compiler.
    bpf_includes=$($CXX $CPPFLAGS -xc -std=c11 -E -v - </dev/null 2>&1 | $SED -n '/^#include </,/^End/s|^ /|-idirafter /|p' | tr '\n' ' ')
    AC_SUBST([BPF_CFLAGS], ["-target bpf -mcpu=v3 -O2 -g -DOPSAMPLE_FOR_$bpf_for $LIBBPF_CFLAGS $bpf_includes"])
    AC_MSG_CHECKING([whether the BPF programs can be built])
    echo '#include <linux/perf_event.h>
      int f(struct perf_event_attr* a) { return __sync_fetch_and_or(&a->sig_data, 1); }' >conftest.c
    AS_IF([test -n "$BPF_CLANG" && $BPF_CLANG $BPF_CFLAGS -c conftest.c -o conftest.o 2>&AS_MESSAGE_LOG_FD],
      [], [have_bpf=no])
    AC_MSG_RESULT([$have_bpf])])
  AS_IF([test $have_bpf = no && test "x$enable_bpf" = xyes], [
    OPSAMPLE_MISSING([clang 14, on x86-64 or arm64], [clang], [clang])
    OPSAMPLE_MISSING([libbpf >= 1.0], [libbpf-dev], [libbpf-devel])],
    [test $have_bpf = no && test -z "$enable_bpf" && test -n "$bpf_for"],
    [AC_MSG_WARN([without clang and libbpf 1.0, stacks are not unwound in the kernel])])
  AM_CONDITIONAL([BPF], [test $have_bpf = yes])])

dnl The JVMTI agent is built if a JDK's headers are found. They suit every Linux machine, so a cross
dnl build can use those of the machine that builds.
AC_DEFUN([OPSAMPLE_JAVA_AGENT], [
  AC_ARG_WITH([jdk],
    [AS_HELP_STRING([--with-jdk=DIR], [the JDK whose headers the Java agent is built with; no leaves it out])])
  AC_MSG_CHECKING([for a JDK with jvmti.h])
  opsample_jdk=no
  AS_CASE([$with_jdk],
    [no], [set --],
    [''|yes], [set -- "$JAVA_HOME" "$(readlink -f "$(command -v javac)" | $SED 's|/bin/javac$||')" /usr/lib/jvm/*],
    [set -- "$with_jdk"])
  for folder; do
    AS_IF([test -n "$folder" && test -f "$folder/include/jvmticmlr.h"], [
      opsample_jdk=$folder
      AC_SUBST([JVMTI_CFLAGS], ["-isystem '$folder/include' -isystem '$folder/include/linux'"])
      break])
  done
  AC_MSG_RESULT([$opsample_jdk])
  AS_IF([test "$opsample_jdk" = no && test "${with_jdk:-no}" != no],
    [OPSAMPLE_MISSING([a JDK with include/jvmti.h], [default-jdk-headless], [java-latest-openjdk-devel])])
  AM_CONDITIONAL([JAVA_AGENT], [test "$opsample_jdk" != no])

  dnl The user's flags, without sanitizers and precompiled headers.
  AGENT_CXXFLAGS=
  for flag in $CXXFLAGS; do
    AS_CASE([$flag], [-O*|-g*|-m*|-W*|--sysroot=*|--target=*|-f*-prefix-map=*|-fstack-*|-fcf-*|-f*-frame-pointer],
      [AGENT_CXXFLAGS="$AGENT_CXXFLAGS $flag"])
  done
  AC_SUBST([AGENT_CXXFLAGS])])
