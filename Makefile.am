ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(top_srcdir) -DOPSAMPLE_BINDIR='"$(bindir)"' \
  -DOPSAMPLE_PKGLIBEXECDIR='"$(pkglibexecdir)"' \
  $(FMT_CFLAGS) $(SQLITE_CFLAGS) $(ELF_CFLAGS) $(DW_CFLAGS) $(NETTLE_CFLAGS) $(ACL_CFLAGS) \
  $(ZSTD_CFLAGS) $(JSON_CFLAGS) $(LZMA_CFLAGS) $(DEBUGINFOD_CFLAGS) $(LIBBPF_CFLAGS) $(CURL_CFLAGS)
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
EXTRA_DIST = README.md docs debian scripts units/README.md .clang-format
dist_man_MANS =

# Turns a text file into a C++ string literal.
EMBED = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
  { printf 'R"text(' && cat $(srcdir)/$(@:.inc=) && echo ')text"'; } > $@

# The sources are compiled in groups (see units/README.md), so Automake doesn't know them all.
source_folders = agent daemon heap libsample opannotate opctl opfleet opreport tests/unit
dist-hook:
	cd $(srcdir) && find $(source_folders) -type f -regex '.*\.\(c\|cpp\|h\|sql\|js\|css\|html\|list\)' | \
	  xargs cp -fp --parents -t $(abs_builddir)/$(distdir)
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

# The build folder has the programs as an installation does: in bin/ and libexec/opsample/.
include libsample/Makefile.inc
include daemon/Makefile.inc
include agent/Makefile.inc
include heap/Makefile.inc
include opctl/Makefile.inc
if REPORTS
include opreport/Makefile.inc
include opannotate/Makefile.inc
include opfleet/Makefile.inc
endif
include completion/Makefile.inc
include bench/Makefile.inc
include tests/Makefile.inc
include tests/fuzz/Makefile.inc
