noinst_LIBRARIES += daemon/libdaemon.a
daemon_libdaemon_a_SOURCES = \
  units/daemon_pipeline.cpp units/daemon_live.cpp units/daemon_sources.cpp units/daemon_control.cpp

pkglibexec_PROGRAMS += libexec/opsample/opsampled
libexec_opsample_opsampled_SOURCES = daemon/main.cpp
libexec_opsample_opsampled_LDADD = daemon/libdaemon.a $(CORE_LIBS) $(ZSTD_LIBS)
dist_man_MANS += man/opsampled.8

unitdir = $(prefix)/lib/systemd/system
unit_DATA = daemon/opsample.service
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = daemon/opsample.conf
EXTRA_DIST += daemon/opsample.service.in
CLEANFILES += daemon/opsample.service
daemon/opsample.service: daemon/opsample.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) 's|[@]bindir@|$(bindir)|' $(srcdir)/$@.in > $@
