noinst_LIBRARIES += opctl/libopctl.a
opctl_libopctl_a_SOURCES = opctl/ocount/counters.cpp opctl/ocount/counted_topdown.cpp \
  opctl/ophelp/event_list.cpp

bin_PROGRAMS += bin/opctl
bin_opctl_SOURCES = units/opctl.cpp opctl/control/status_json.cpp
bin_opctl_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/opctl.1

pkglibexec_PROGRAMS += libexec/opsample/opsample-self-test
libexec_opsample_opsample_self_test_SOURCES = opctl/control/self_test/workload.cpp
libexec_opsample_opsample_self_test_LDADD =
libexec_opsample_opsample_self_test_LDFLAGS = $(AM_LDFLAGS) \
  -Wl,--dynamic-list=$(srcdir)/opctl/control/self_test/exported.list

bin_PROGRAMS += bin/operf
bin_operf_SOURCES = units/operf.cpp
bin_operf_LDADD = $(CORE_LIBS)
dist_man_MANS += man/operf.1

bin_PROGRAMS += bin/ocount
bin_ocount_SOURCES = units/ocount.cpp
bin_ocount_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/ocount.1

bin_PROGRAMS += bin/ophelp
bin_ophelp_SOURCES = opctl/ophelp/main.cpp
bin_ophelp_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/ophelp.1

if REPORTS
bin_PROGRAMS += bin/oparchive
bin_oparchive_SOURCES = opctl/oparchive/main.cpp
bin_oparchive_LDADD = $(REPORT_LIBS)
dist_man_MANS += man/oparchive.1
endif

# OProfile's name for opctl.
dist_man_MANS += man/opcontrol.1
CLEANFILES += bin/opcontrol
all-local: bin/opcontrol
bin/opcontrol: bin/opctl$(EXEEXT)
	$(AM_V_GEN)rm -f $@ && $(LN_S) opctl$(EXEEXT) $@
install-exec-hook:
	cd "$(DESTDIR)$(bindir)" && rm -f opcontrol && $(LN_S) opctl$(EXEEXT) opcontrol
uninstall-hook:
	rm -f "$(DESTDIR)$(bindir)/opcontrol"
