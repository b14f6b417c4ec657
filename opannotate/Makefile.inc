bin_PROGRAMS += opannotate/opannotate
opannotate_opannotate_SOURCES = \
  opannotate/annotate_options.cpp opannotate/annotate_options.h \
  opannotate/assembly_report.cpp opannotate/assembly_report.h \
  opannotate/compared_source.cpp opannotate/compared_source.h \
  opannotate/listing_style.cpp opannotate/listing_style.h \
  opannotate/main.cpp \
  opannotate/missing_sources.cpp opannotate/missing_sources.h \
  opannotate/source_listing.cpp opannotate/source_listing.h \
  opannotate/source_report.cpp opannotate/source_report.h
opannotate_opannotate_LDADD = $(REPORT_LIBS)
dist_man_MANS += man/opannotate.1
