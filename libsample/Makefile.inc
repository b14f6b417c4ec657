# What recording needs.
noinst_LIBRARIES += libsample/libcore.a
libsample_libcore_a_SOURCES = \
  libsample/base/add_up.h \
  libsample/base/byte_reader.h \
  libsample/base/capabilities.cpp libsample/base/capabilities.h \
  libsample/base/child.cpp libsample/base/child.h \
  libsample/base/error.h \
  libsample/base/file.cpp libsample/base/file.h \
  libsample/base/format.h \
  libsample/base/identity.cpp libsample/base/identity.h \
  libsample/base/mapping.h \
  libsample/base/parallel.cpp libsample/base/parallel.h \
  libsample/base/shared_library.h \
  libsample/base/signals.h \
  libsample/base/text.cpp libsample/base/text.h \
  libsample/base/types.h \
  libsample/base/units.cpp libsample/base/units.h \
  libsample/base/worker.cpp libsample/base/worker.h \
  libsample/cli/console.cpp libsample/cli/console.h \
  libsample/cli/options.cpp libsample/cli/options.h \
  libsample/cli/program.cpp libsample/cli/program.h \
  libsample/cli/progress.cpp libsample/cli/progress.h \
  libsample/control/channel.cpp libsample/control/channel.h \
  libsample/control/daemon_client.cpp libsample/control/daemon_client.h \
  libsample/control/installed_programs.cpp libsample/control/installed_programs.h \
  libsample/control/messages.cpp libsample/control/messages.h \
  libsample/control/settings.cpp libsample/control/settings.h \
  libsample/control/sharing.cpp libsample/control/sharing.h \
  libsample/elf/elf_file.cpp libsample/elf/elf_file.h \
  libsample/elf/frame_ranges.cpp libsample/elf/frame_ranges.h \
  libsample/elf/image_identity.cpp libsample/elf/image_identity.h \
  libsample/elf/symbol_names.h \
  libsample/elf/unwind_rule.h \
  libsample/elf/unwind_table.cpp libsample/elf/unwind_table.h \
  libsample/events/attributes.cpp libsample/events/attributes.h \
  libsample/events/cpus.cpp libsample/events/cpus.h \
  libsample/events/event.cpp libsample/events/event.h \
  libsample/events/event_opener.cpp libsample/events/event_opener.h \
  libsample/events/event_parser.cpp libsample/events/event_parser.h \
  libsample/events/generic_events.cpp libsample/events/generic_events.h \
  libsample/events/negotiation.cpp libsample/events/negotiation.h \
  libsample/events/perf_abi.h \
  libsample/events/pmu.cpp libsample/events/pmu.h \
  libsample/events/ratios.h \
  libsample/events/refusals.cpp libsample/events/refusals.h \
  libsample/events/tracepoints.cpp libsample/events/tracepoints.h \
  libsample/events/vendor_events.cpp libsample/events/vendor_events.h \
  libsample/store/ageing.cpp libsample/store/ageing.h \
  libsample/store/format.cpp libsample/store/format.h \
  libsample/store/image_copies.cpp libsample/store/image_copies.h \
  libsample/store/insert.h \
  libsample/store/readers.cpp libsample/store/readers.h \
  libsample/store/rows.cpp libsample/store/rows.h \
  libsample/store/session_directory.cpp libsample/store/session_directory.h \
  libsample/store/session_paths.cpp libsample/store/session_paths.h \
  libsample/store/session_reader.cpp libsample/store/session_reader.h \
  libsample/store/session_writer.cpp libsample/store/session_writer.h \
  libsample/store/slice_merger.cpp libsample/store/slice_merger.h \
  libsample/store/sqlite.cpp libsample/store/sqlite.h \
  libsample/store/tables.h \
  libsample/store/unused_rows.cpp libsample/store/unused_rows.h
CORE_LIBS = libsample/libcore.a $(BOOST_OPTIONS_LIBS) $(BOOST_SERIALIZATION_LIBS) $(SQLITE_LIBS) \
  $(DW_LIBS) $(ELF_LIBS) $(NETTLE_LIBS) $(ACL_LIBS) $(PFM_LIBS) $(ABSL_LIBS) $(FMT_LIBS)

# What only reports need. The daemon, which runs as root, never links it.
if REPORTS
noinst_LIBRARIES += libsample/libreport.a
libsample_libreport_a_SOURCES = \
  libsample/annotate/annotated_assembly.cpp libsample/annotate/annotated_assembly.h \
  libsample/annotate/annotated_source.cpp libsample/annotate/annotated_source.h \
  libsample/annotate/objdump.cpp libsample/annotate/objdump.h \
  libsample/annotate/source_files.cpp libsample/annotate/source_files.h \
  libsample/compare/comparison.cpp libsample/compare/comparison.h \
  libsample/compare/match_code.cpp libsample/compare/match_code.h \
  libsample/compare/match_images.cpp libsample/compare/match_images.h \
  libsample/compare/match_lines.cpp libsample/compare/match_lines.h \
  libsample/compare/noise.cpp libsample/compare/noise.h \
  libsample/profile/call_paths.cpp libsample/profile/call_paths.h \
  libsample/profile/call_tree.cpp libsample/profile/call_tree.h \
  libsample/profile/image_catalog.cpp libsample/profile/image_catalog.h \
  libsample/profile/load_profile.cpp libsample/profile/load_profile.h \
  libsample/profile/name_code.cpp libsample/profile/name_code.h \
  libsample/profile/profile.h \
  libsample/profile/row_lookup.h \
  libsample/profile/selection.cpp libsample/profile/selection.h \
  libsample/profile/session_loader.cpp libsample/profile/session_loader.h \
  libsample/profile/session_times.cpp libsample/profile/session_times.h \
  libsample/profile/table.cpp libsample/profile/table.h \
  libsample/profile/time_range.cpp libsample/profile/time_range.h \
  libsample/profile/waits.cpp libsample/profile/waits.h \
  libsample/report/archive.cpp libsample/report/archive.h \
  libsample/report/caveats.cpp libsample/report/caveats.h \
  libsample/report/change_labels.cpp libsample/report/change_labels.h \
  libsample/report/comparison_options.cpp libsample/report/comparison_options.h \
  libsample/report/debuginfod.h \
  libsample/report/derived.cpp libsample/report/derived.h \
  libsample/report/document.cpp libsample/report/document.h \
  libsample/report/find_sessions.cpp libsample/report/find_sessions.h \
  libsample/report/json.cpp \
  libsample/report/labels.cpp libsample/report/labels.h \
  libsample/report/open_profile.cpp libsample/report/open_profile.h \
  libsample/report/report_options.cpp libsample/report/report_options.h \
  libsample/report/separation.cpp libsample/report/separation.h \
  libsample/report/specifications.cpp libsample/report/specifications.h \
  libsample/symbols/debug_info.cpp libsample/symbols/debug_info.h \
  libsample/symbols/debug_sections.cpp libsample/symbols/debug_sections.h \
  libsample/symbols/demangle.cpp libsample/symbols/demangle.h \
  libsample/symbols/elf_symbols.cpp libsample/symbols/elf_symbols.h \
  libsample/symbols/function_table.cpp libsample/symbols/function_table.h \
  libsample/symbols/image_locator.cpp libsample/symbols/image_locator.h \
  libsample/symbols/image_symbols.cpp libsample/symbols/image_symbols.h \
  libsample/symbols/line_cache.cpp libsample/symbols/line_cache.h \
  libsample/symbols/line_table.cpp libsample/symbols/line_table.h \
  libsample/symbols/plt.cpp libsample/symbols/plt.h \
  libsample/symbols/saved_names.cpp libsample/symbols/saved_names.h \
  libsample/symbols/source_location.h \
  libsample/symbols/unit_reader.cpp libsample/symbols/unit_reader.h
if STATIC_PROGRAMS
libsample_libreport_a_SOURCES += libsample/report/debuginfod_absent.cpp
else
libsample_libreport_a_SOURCES += libsample/report/debuginfod.cpp
endif
REPORT_LIBS = libsample/libreport.a $(CORE_LIBS) $(IBERTY_LIBS) $(DEFLATE_LIBS) $(ZSTD_LIBS) \
  $(LZMA_LIBS)
endif

EXTRA_DIST += libsample/store/schema.sql
CLEANFILES += libsample/store/schema.sql.inc
libsample/store/format.$(OBJEXT): libsample/store/schema.sql.inc
libsample/store/schema.sql.inc: libsample/store/schema.sql
	$(EMBED)
