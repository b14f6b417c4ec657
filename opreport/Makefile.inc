bin_PROGRAMS += opreport/opreport
opreport_opreport_SOURCES = \
  opreport/call_graph_report.cpp \
  opreport/call_reports.h \
  opreport/callgrind.cpp \
  opreport/columns.cpp opreport/columns.h \
  opreport/columns_text.cpp \
  opreport/data_fields.cpp opreport/data_fields.h \
  opreport/data_text.cpp \
  opreport/explain.cpp opreport/explain.h \
  opreport/flame_graph.cpp \
  opreport/flat_report.cpp opreport/flat_report.h \
  opreport/images_text.cpp \
  opreport/layout.cpp opreport/layout.h \
  opreport/main.cpp \
  opreport/pprof.cpp \
  opreport/tree_report.cpp
opreport_opreport_LDADD = $(REPORT_LIBS)
dist_man_MANS += man/opreport.1

EXTRA_DIST += opreport/flame_graph.css opreport/flame_graph.js
CLEANFILES += opreport/flame_graph.css.inc opreport/flame_graph.js.inc
opreport/flame_graph.$(OBJEXT): opreport/flame_graph.css.inc opreport/flame_graph.js.inc
opreport/flame_graph.css.inc: opreport/flame_graph.css
	$(EMBED)
opreport/flame_graph.js.inc: opreport/flame_graph.js
	$(EMBED)
