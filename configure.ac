AC_PREREQ([2.69])
AC_INIT([opsample], [0.1.0])
AC_CONFIG_SRCDIR([daemon/control/daemon.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([opsample runs on Linux only])])

dnl Symbols are enough to profile the programs themselves. Even line tables would make the build
dnl longer, and the programs several times as large.
: "${CXXFLAGS=-O2}"
AC_LANG([C++])
AC_PROG_CXX
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
AC_PROG_SED
AC_SYS_LARGEFILE
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [OPSAMPLE_MISSING([pkg-config], [pkg-config], [pkgconf-pkg-config])])

AC_SUBST([ARFLAGS], [cr])
CXX="$CXX -std=c++20"
AC_MSG_CHECKING([whether $CXX has C++20's library])
AC_COMPILE_IFELSE(
  [AC_LANG_PROGRAM([[#include <algorithm>
#include <atomic>
#include <span>]], [[int a[1]{}; std::ranges::sort(std::span(a)); std::atomic_ref(*a).load();]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   OPSAMPLE_MISSING([a C++20 compiler: GCC 11 or clang 16, or later], [g++], [gcc-c++])])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([reports],
  [AS_HELP_STRING([--disable-reports],
    [build only what records (opctl, operf, ocount, ophelp and the daemon), for a board whose sessions are read
     elsewhere])])
AM_CONDITIONAL([REPORTS], [test "x$enable_reports" != xno])

AC_ARG_ENABLE([fuzzers],
  [AS_HELP_STRING([--enable-fuzzers], [also build tests/fuzz/, which needs clang's libFuzzer])])
AM_CONDITIONAL([FUZZERS], [test "x$enable_fuzzers" = xyes])
AC_SUBST([FUZZER_LIBS], [-fsanitize=fuzzer])

AC_ARG_ENABLE([static-programs],
  [AS_HELP_STRING([--enable-static-programs],
    [link every library into the programs, as scripts/make-release does])])
AM_CONDITIONAL([STATIC_PROGRAMS], [test "x$enable_static_programs" = xyes])
AS_IF([test "x$enable_static_programs" = xyes], [
  AC_DEFINE([OPSAMPLE_STATIC], [1], [The programs are linked statically, and can load no library.])
  PKG_CONFIG="$PKG_CONFIG --static"])

dnl Part of the C library only from glibc 2.34.
AC_SEARCH_LIBS([dlopen], [dl])

OPSAMPLE_MODULE([FMT], [fmt >= 8], [libfmt-dev], [fmt-devel])
OPSAMPLE_MODULE([SQLITE], [sqlite3 >= 3.31], [libsqlite3-dev], [sqlite-devel])
OPSAMPLE_MODULE([ELF], [libelf], [libelf-dev], [elfutils-libelf-devel])
OPSAMPLE_MODULE([DW], [libdw >= 0.186], [libdw-dev], [elfutils-devel])
OPSAMPLE_MODULE([ABSL], [absl_flat_hash_map absl_int128 absl_node_hash_map absl_strings], [libabsl-dev],
  [abseil-cpp-devel])
OPSAMPLE_MODULE([NETTLE], [nettle], [nettle-dev], [nettle-devel])
OPSAMPLE_MODULE([ACL], [libacl], [libacl1-dev], [libacl-devel])
OPSAMPLE_MODULE([ZSTD], [libzstd], [libzstd-dev], [libzstd-devel])
OPSAMPLE_MODULE([JSON], [nlohmann_json], [nlohmann-json3-dev], [json-devel])
OPSAMPLE_LIBRARY([DEFLATE], [libdeflate.h], [-ldeflate],
  [libdeflate_alloc_decompressor()], [libdeflate-dev], [libdeflate-devel])
OPSAMPLE_LIBRARY([PFM], [perfmon/pfmlib_perf_event.h], [], [return PFM_SUCCESS], [libpfm4-dev],
  [libpfm-devel])
AS_IF([test "x$enable_static_programs" = xyes], [PFM_LIBS=-lpfm])
OPSAMPLE_LIBRARY([BOOST_OPTIONS], [boost/program_options/parsers.hpp], [-lboost_program_options],
  [boost::program_options::split_unix("")], [libboost-program-options-dev], [boost-devel])
OPSAMPLE_LIBRARY([BOOST_SERIALIZATION], [boost/archive/basic_archive.hpp], [-lboost_serialization],
  [boost::archive::BOOST_ARCHIVE_VERSION()], [libboost-serialization-dev], [boost-devel])

AS_IF([test "x$enable_reports" != xno], [
  AS_IF([test "x$enable_static_programs" != xyes],
    [OPSAMPLE_MODULE([DEBUGINFOD], [libdebuginfod], [libdebuginfod-dev],
      [elfutils-debuginfod-client-devel])])
  OPSAMPLE_MODULE([CURL], [libcurl >= 7.56], [libcurl4-openssl-dev], [libcurl-devel])
  OPSAMPLE_MODULE([NCURSES], [ncursesw], [libncurses-dev], [ncurses-devel])
  OPSAMPLE_MODULE([LZMA], [liblzma], [liblzma-dev], [xz-devel])
  OPSAMPLE_LIBRARY([PROTOZERO], [protozero/pbf_writer.hpp], [],
    [protozero::pbf_writer().valid()], [libprotozero-dev], [protozero-devel])
  OPSAMPLE_LIBRARY([DTL], [dtl/dtl.hpp], [], [dtl::Diff<int>().compose()], [libdtl-dev], [dtl-devel])
  OPSAMPLE_LIBRARY([UNISTRING], [uniwidth.h], [-lunistring], [uc_width(0, "UTF-8")],
    [libunistring-dev], [libunistring-devel])
  AC_DEFINE([HAVE_DECL_BASENAME], [1], [Keeps libiberty.h from declaring basename again.])
  dnl Debian has the header in a folder of its own, and Fedora doesn't.
  AC_CHECK_HEADERS([libiberty/demangle.h], [demangle_h=libiberty/demangle.h], [demangle_h=demangle.h])
  OPSAMPLE_LIBRARY([IBERTY], [$demangle_h], [-liberty],
    [cplus_demangle("", 0)], [libiberty-dev], [binutils-devel])
])
OPSAMPLE_BPF
OPSAMPLE_JAVA_AGENT
AS_CASE([$host], [x86_64-*-linux-gnu|aarch64-*-linux-gnu], [heap_library=yes], [heap_library=no])
AM_CONDITIONAL([HEAP_LIBRARY], [test $heap_library = yes])
OPSAMPLE_STOP_IF_MISSING

dnl Only `make check` needs these, and it says so if they are missing.
PKG_CHECK_MODULES([GTEST], [gmock gtest_main], [have_gtest=yes], [have_gtest=no])
AM_CONDITIONAL([UNIT_TESTS], [test "x$have_gtest" = xyes && test "x$enable_reports" != xno])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
