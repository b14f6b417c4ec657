noinst_LIBRARIES += opctl/libopctl.a
opctl_libopctl_a_SOURCES = \
  opctl/controller.cpp opctl/controller.h \
  opctl/listings.cpp opctl/listings.h \
  opctl/profiled_command.cpp opctl/profiled_command.h \
  opctl/recording.cpp opctl/recording.h \
  opctl/recording_options.cpp opctl/recording_options.h \
  opctl/settings_file.cpp opctl/settings_file.h

bin_PROGRAMS += opctl/opctl
opctl_opctl_SOURCES = opctl/opctl.cpp
opctl_opctl_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/opctl.1

bin_PROGRAMS += opctl/operf
opctl_operf_SOURCES = opctl/operf.cpp
opctl_operf_LDADD = opctl/libopctl.a $(CORE_LIBS)
dist_man_MANS += man/operf.1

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
