# What recording needs. A program links whole units, so those that only some need are kept apart.
noinst_LIBRARIES += libsample/libcore.a
libsample_libcore_a_SOURCES = \
  units/store.cpp units/events.cpp units/base.cpp units/elf.cpp units/control.cpp \
  units/record.cpp units/store_folder.cpp units/store_writing.cpp \
  libsample/store/session_paths.cpp \
  libsample/base/utf8.cpp \
  libsample/cli/options.cpp \
  libsample/control/messages.cpp \
  libsample/events/vendor_events.cpp
CORE_LIBS = libsample/libcore.a $(BOOST_OPTIONS_LIBS) $(BOOST_SERIALIZATION_LIBS) $(SQLITE_LIBS) \
  $(DW_LIBS) $(ELF_LIBS) $(NETTLE_LIBS) $(DEFLATE_LIBS) $(ACL_LIBS) $(PFM_LIBS) $(ABSL_LIBS) \
  $(FMT_LIBS)

# What only reports need. The daemon, which runs as root, never links it.
if REPORTS
noinst_LIBRARIES += libsample/libreport.a
libsample_libreport_a_SOURCES = \
  units/profile.cpp units/symbols.cpp units/query.cpp units/compare.cpp units/annotate.cpp \
  units/archive.cpp units/terminal.cpp \
  libsample/render/json.cpp \
  libsample/symbols/demangle.cpp
if STATIC_PROGRAMS
libsample_libreport_a_SOURCES += libsample/query/debuginfod_absent.cpp
else
libsample_libreport_a_SOURCES += libsample/query/debuginfod.cpp
endif
REPORT_LIBS = libsample/libreport.a $(CORE_LIBS) $(IBERTY_LIBS) $(ZSTD_LIBS) $(LZMA_LIBS) \
  $(UNISTRING_LIBS)
endif

sql_parts = libsample/store/schema.sql.inc libsample/store/views.sql.inc \
  libsample/store/code_tables.sql.inc libsample/store/heap_tables.sql.inc \
  libsample/store/operation_tables.sql.inc libsample/store/run_tables.sql.inc \
  libsample/store/application_totals.sql.inc libsample/store/migrate_from_1.sql.inc
CLEANFILES += $(sql_parts)
units/store.$(OBJEXT): $(sql_parts)
libsample/store/schema.sql.inc: libsample/store/schema.sql
	$(EMBED)
libsample/store/code_tables.sql.inc: libsample/store/code_tables.sql
	$(EMBED)
libsample/store/heap_tables.sql.inc: libsample/store/heap_tables.sql
	$(EMBED)
libsample/store/operation_tables.sql.inc: libsample/store/operation_tables.sql
	$(EMBED)
libsample/store/run_tables.sql.inc: libsample/store/run_tables.sql
	$(EMBED)
libsample/store/application_totals.sql.inc: libsample/store/application_totals.sql
	$(EMBED)
libsample/store/views.sql.inc: libsample/store/views.sql
	$(EMBED)
libsample/store/migrate_from_1.sql.inc: libsample/store/migrate_from_1.sql
	$(EMBED)
