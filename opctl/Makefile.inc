noinst_LIBRARIES += opctl/libopctl.a
opctl_libopctl_a_SOURCES = \
  opctl/controller.cpp opctl/controller.h \
  opctl/count_formats.cpp \
  opctl/count_table.cpp opctl/count_table.h \
  opctl/counters.cpp opctl/counters.h \
  opctl/counting.cpp opctl/counting.h \
  opctl/event_list.cpp opctl/event_list.h \
  opctl/listings.cpp opctl/listings.h \
  opctl/machine_check.cpp \
  opctl/profiled_command.cpp opctl/profiled_command.h \
  opctl/recording.cpp opctl/recording.h \
  opctl/recording_options.cpp opctl/recording_options.h \
  opctl/settings_file.cpp opctl/settings_file.h \
  opctl/waiter.cpp opctl/waiter.h

bin_PROGRAMS += opctl/opctl
opctl_opctl_SOURCES = \
  opctl/opctl.cpp \
  opctl/self_test/checks.cpp opctl/self_test/checks.h \
  opctl/self_test/observations.cpp opctl/self_test/observations.h \
  opctl/self_test/self_test.cpp opctl/self_test/self_test.h
opctl_opctl_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/opctl.1

pkglibexec_PROGRAMS += opctl/opsample-self-test
opctl_opsample_self_test_SOURCES = opctl/self_test/workload.cpp opctl/self_test/workload.h
opctl_opsample_self_test_LDFLAGS = $(AM_LDFLAGS) \
  -Wl,--dynamic-list=$(srcdir)/opctl/self_test/exported.list
EXTRA_DIST += opctl/self_test/exported.list

bin_PROGRAMS += opctl/operf
opctl_operf_SOURCES = opctl/operf.cpp
opctl_operf_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/operf.1

bin_PROGRAMS += opctl/ocount
opctl_ocount_SOURCES = opctl/ocount.cpp
opctl_ocount_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/ocount.1

bin_PROGRAMS += opctl/ophelp
opctl_ophelp_SOURCES = opctl/ophelp.cpp
opctl_ophelp_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/ophelp.1

if REPORTS
bin_PROGRAMS += opctl/oparchive
opctl_oparchive_SOURCES = opctl/oparchive.cpp
opctl_oparchive_LDADD = $(REPORT_LIBS)
dist_man_MANS += man/oparchive.1
endif

# OProfile's name for opctl.
dist_man_MANS += man/opcontrol.1
CLEANFILES += opctl/opcontrol
all-local: opctl/opcontrol
opctl/opcontrol: opctl/opctl$(EXEEXT)
	$(AM_V_GEN)rm -f $@ && $(LN_S) opctl$(EXEEXT) $@
install-exec-hook:
	cd "$(DESTDIR)$(bindir)" && rm -f opcontrol && $(LN_S) opctl$(EXEEXT) opcontrol
uninstall-hook:
	rm -f "$(DESTDIR)$(bindir)/opcontrol"
