bin_PROGRAMS += opreport/opreport
opreport_opreport_SOURCES = \
  opreport/columns.cpp opreport/columns.h \
  opreport/columns_text.cpp \
  opreport/data_text.cpp \
  opreport/explain.cpp opreport/explain.h \
  opreport/flat_report.cpp opreport/flat_report.h \
  opreport/images_text.cpp \
  opreport/layout.cpp opreport/layout.h \
  opreport/main.cpp
opreport_opreport_LDADD = $(REPORT_LIBS)
dist_man_MANS += man/opreport.1
