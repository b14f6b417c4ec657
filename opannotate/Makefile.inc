bin_PROGRAMS += bin/opannotate
bin_opannotate_SOURCES = units/opannotate.cpp
bin_opannotate_LDADD = $(REPORT_LIBS)
dist_man_MANS += man/opannotate.1
