bin_PROGRAMS += opreport/opreport
opreport_opreport_SOURCES = \
  opreport/call_graph_report.cpp \
  opreport/call_reports.h \
  opreport/callgrind.cpp \
  opreport/columns.cpp opreport/columns.h \
  opreport/columns_text.cpp \
  opreport/data_fields.cpp opreport/data_fields.h \
  opreport/data_text.cpp \
  opreport/diff_data.cpp \
  opreport/diff_flame_graph.cpp \
  opreport/diff_report.cpp opreport/diff_report.h \
  opreport/diff_text.cpp \
  opreport/explain.cpp opreport/explain.h \
  opreport/flame_drawing.cpp opreport/flame_drawing.h \
  opreport/flame_graph.cpp \
  opreport/flat_report.cpp opreport/flat_report.h \
  opreport/images_text.cpp \
  opreport/layout.cpp opreport/layout.h \
  opreport/main.cpp \
  opreport/pprof.cpp \
  opreport/threads_report.cpp opreport/threads_report.h \
  opreport/timeline.cpp opreport/timeline.h \
  opreport/tree_report.cpp
opreport_opreport_LDADD = $(REPORT_LIBS)
dist_man_MANS += man/opreport.1

bin_PROGRAMS += opreport/optop
opreport_optop_SOURCES = \
  opreport/top/browser.cpp opreport/top/browser.h \
  opreport/top/feed.cpp opreport/top/feed.h \
  opreport/top/main.cpp \
  opreport/top/screens.cpp opreport/top/screens.h \
  opreport/top/terminal.cpp opreport/top/terminal.h \
  opreport/top/views.cpp opreport/top/views.h
opreport_optop_LDADD = opctl/libopctl.a $(REPORT_LIBS) $(NCURSES_LIBS)
dist_man_MANS += man/optop.1

EXTRA_DIST += opreport/flame_graph.css opreport/flame_graph.js
CLEANFILES += opreport/flame_graph.css.inc opreport/flame_graph.js.inc
opreport/flame_drawing.$(OBJEXT): opreport/flame_graph.css.inc opreport/flame_graph.js.inc
opreport/flame_graph.css.inc: opreport/flame_graph.css
	$(EMBED)
opreport/flame_graph.js.inc: opreport/flame_graph.js
	$(EMBED)
