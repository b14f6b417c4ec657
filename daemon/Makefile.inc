noinst_LIBRARIES += daemon/libdaemon.a
daemon_libdaemon_a_SOURCES = \
  units/daemon_pipeline.cpp units/daemon_live.cpp units/daemon_sources.cpp units/daemon_control.cpp \
  units/daemon_runtimes.cpp units/daemon_heap.cpp units/daemon_operations.cpp

DAEMON_LIBS = daemon/libdaemon.a $(CORE_LIBS) $(ZSTD_LIBS)

if BPF
daemon_libdaemon_a_SOURCES += daemon/bpf/programs.cpp
DAEMON_LIBS += $(LIBBPF_LIBS)
else
daemon_libdaemon_a_SOURCES += daemon/bpf/programs_absent.cpp
endif

# The BPF object becomes a C++ string literal, and its size.
bpf_object = daemon/bpf/kernel/programs.bpf
bpf_includes = $(bpf_object).inc $(bpf_object).cast.inc
CLEANFILES += $(bpf_includes) $(bpf_includes:.inc=.inc.o)
daemon/bpf/programs.$(OBJEXT): $(bpf_includes)
$(bpf_includes): $(bpf_object).c daemon/bpf/kernel/capture.h daemon/bpf/kernel/kernel_types.h \
  daemon/bpf/kernel/samples.h daemon/bpf/kernel/shared.h daemon/bpf/kernel/waits.h \
  daemon/bpf/kernel/python.h daemon/bpf/kernel/walk.h daemon/bpf/kernel/following.h \
  daemon/bpf/kernel/calls.h daemon/bpf/kernel/requests.h daemon/bpf/kernel/targets.h \
  daemon/bpf/kernel/sums.h daemon/bpf/kernel/file_types.h daemon/bpf/kernel/shared_operations.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	  $(BPF_CLANG) $(BPF_CFLAGS) -I$(top_srcdir) -Wall -Wextra $(WERROR) \
	    $$(case $@ in *.cast.inc) echo -DWITH_RDONLY_CAST;; esac) \
	    -c $(srcdir)/$(bpf_object).c -o $@.o && \
	  { od -An -v -tx1 $@.o | $(SED) 's/ /\\x/g; s/.*/"&"/' && echo ", $$(wc -c <$@.o)"; } >$@

pkglibexec_PROGRAMS += libexec/opsample/opsampled
libexec_opsample_opsampled_SOURCES = daemon/main.cpp
libexec_opsample_opsampled_LDADD = $(DAEMON_LIBS)
dist_man_MANS += man/opsampled.8

unitdir = $(prefix)/lib/systemd/system
unit_DATA = daemon/opsample.service
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = daemon/opsample.conf
EXTRA_DIST += daemon/opsample.service.in
CLEANFILES += daemon/opsample.service
FILL_IN_UNIT = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) 's|[@]bindir@|$(bindir)|' $(srcdir)/$@.in > $@
daemon/opsample.service: daemon/opsample.service.in Makefile
	$(FILL_IN_UNIT)
