noinst_LIBRARIES += daemon/libdaemon.a
daemon_libdaemon_a_SOURCES = \
  daemon/address_space.cpp daemon/address_space.h \
  daemon/control_loop.cpp daemon/control_loop.h \
  daemon/daemon.cpp daemon/daemon.h \
  daemon/image.h \
  daemon/image_names.cpp daemon/image_names.h \
  daemon/import/group_reads.cpp daemon/import/group_reads.h \
  daemon/import/import_session.cpp daemon/import/import_session.h \
  daemon/import/imported_images.cpp daemon/import/imported_images.h \
  daemon/import/perf_events.cpp daemon/import/perf_events.h \
  daemon/import/perf_file.cpp daemon/import/perf_file.h \
  daemon/import/perf_survey.cpp daemon/import/perf_survey.h \
  daemon/jit_map.cpp daemon/jit_map.h \
  daemon/jit_namer.cpp daemon/jit_namer.h \
  daemon/kernel_namer.cpp daemon/kernel_namer.h \
  daemon/kernel_symbols.cpp daemon/kernel_symbols.h \
  daemon/live/bpf_programs.cpp daemon/live/bpf_programs.h \
  daemon/live/cgroups.cpp daemon/live/cgroups.h \
  daemon/live/describe_run.cpp daemon/live/describe_run.h \
  daemon/live/event_rings.cpp daemon/live/event_rings.h \
  daemon/live/file_finder.cpp daemon/live/file_finder.h \
  daemon/live/jit_place.cpp daemon/live/jit_place.h \
  daemon/live/kernel_layout.cpp daemon/live/kernel_layout.h \
  daemon/live/live_images.cpp daemon/live/live_images.h \
  daemon/live/live_session.cpp daemon/live/live_session.h \
  daemon/live/live_source.cpp daemon/live/live_source.h \
  daemon/live/proc_files.cpp daemon/live/proc_files.h \
  daemon/live/process_roots.cpp daemon/live/process_roots.h \
  daemon/live/process_scan.cpp daemon/live/process_scan.h \
  daemon/live/ring.h \
  daemon/live/ring_mapping.cpp \
  daemon/live/ring_reading.cpp \
  daemon/live/ring_relay.cpp daemon/live/ring_relay.h \
  daemon/live/sampling_plan.cpp daemon/live/sampling_plan.h \
  daemon/live/system_changes.cpp daemon/live/system_changes.h \
  daemon/live/thread_states.cpp daemon/live/thread_states.h \
  daemon/per_image.h \
  daemon/perf_decoder.cpp daemon/perf_decoder.h \
  daemon/pipeline.cpp daemon/pipeline.h \
  daemon/process_tracker.cpp daemon/process_tracker.h \
  daemon/record_sorter.h \
  daemon/recorder.cpp daemon/recorder.h \
  daemon/records.h \
  daemon/safe_lookup.cpp daemon/safe_lookup.h \
  daemon/sample_counter.cpp daemon/sample_counter.h \
  daemon/tasks.h \
  daemon/unwind/call_targets.cpp daemon/unwind/call_targets.h \
  daemon/unwind/frame_state.cpp daemon/unwind/frame_state.h \
  daemon/unwind/skid.cpp daemon/unwind/skid.h \
  daemon/unwind/unwind_tables.cpp daemon/unwind/unwind_tables.h \
  daemon/unwind/unwinder.cpp daemon/unwind/unwinder.h \
  daemon/upkeep.cpp daemon/upkeep.h \
  daemon/vdso.cpp daemon/vdso.h \
  daemon/waits/short_waits.cpp daemon/waits/short_waits.h \
  daemon/waits/wait_causes.cpp daemon/waits/wait_causes.h \
  daemon/waits/wait_tracker.cpp daemon/waits/wait_tracker.h

pkglibexec_PROGRAMS += daemon/opsampled
daemon_opsampled_SOURCES = daemon/main.cpp
daemon_opsampled_LDADD = daemon/libdaemon.a $(CORE_LIBS) $(ZSTD_LIBS)
dist_man_MANS += man/opsampled.8

unitdir = $(prefix)/lib/systemd/system
unit_DATA = daemon/opsample.service
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = daemon/opsample.conf
EXTRA_DIST += daemon/opsample.service.in
CLEANFILES += daemon/opsample.service
daemon/opsample.service: daemon/opsample.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) 's|[@]bindir@|$(bindir)|' $(srcdir)/$@.in > $@
