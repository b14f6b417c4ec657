ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(top_srcdir) -DOPSAMPLE_BINDIR='"$(bindir)"' \
  -DOPSAMPLE_PKGLIBEXECDIR='"$(pkglibexecdir)"' \
  $(FMT_CFLAGS) $(SQLITE_CFLAGS) $(ELF_CFLAGS) $(DW_CFLAGS) $(NETTLE_CFLAGS) $(ACL_CFLAGS) \
  $(ZSTD_CFLAGS) $(JSON_CFLAGS) $(LZMA_CFLAGS) $(DEBUGINFOD_CFLAGS)
AM_CXXFLAGS = -pthread -Wall -Wextra $(WERROR)
# Each program starts sooner for every library that it need not load.
AM_LDFLAGS = -Wl,--as-needed
if STATIC_PROGRAMS
# Position-independent, so that the daemon's addresses are still randomized.
AM_LDFLAGS += -static-pie
endif

bin_PROGRAMS =
check_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_LIBRARIES =
CLEANFILES =
EXTRA_DIST = README.md docs debian scripts .clang-format
dist_man_MANS =

# Turns a text file into a C++ string literal.
EMBED = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
  { printf 'R"text(' && cat $(srcdir)/$(@:.inc=) && echo ')text"'; } > $@

include libsample/Makefile.inc
include daemon/Makefile.inc
include opctl/Makefile.inc
if REPORTS
include opreport/Makefile.inc
include opannotate/Makefile.inc
endif
include completion/Makefile.inc
include bench/Makefile.inc
include tests/Makefile.inc
include tests/fuzz/Makefile.inc
