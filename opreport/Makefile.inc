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
  opreport/gzip.cpp opreport/gzip.h \
  opreport/hints.cpp opreport/hints.h \
  opreport/html/page.cpp opreport/html/page.h \
  opreport/html/page_calls.cpp opreport/html/page_calls.h \
  opreport/html/page_code.cpp opreport/html/page_code.h \
  opreport/html/page_costs.cpp opreport/html/page_costs.h \
  opreport/html/page_recording.cpp opreport/html/page_recording.h \
  opreport/images_text.cpp \
  opreport/layout.cpp opreport/layout.h \
  opreport/main.cpp \
  opreport/pprof.cpp \
  opreport/threads_report.cpp opreport/threads_report.h \
  opreport/time_axis.cpp opreport/time_axis.h \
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

# A module comes after those whose values it needs while it is loaded.
viewer_modules = \
  opreport/viewer/dom.js opreport/viewer/data.js opreport/viewer/tree.js opreport/viewer/sums.js \
  opreport/viewer/branches.js opreport/viewer/lines.js opreport/viewer/scene.js \
  opreport/viewer/figures.js opreport/viewer/summary.js opreport/viewer/flame.js \
  opreport/viewer/tree_columns.js opreport/viewer/tree_table.js opreport/viewer/callers.js \
  opreport/viewer/source.js opreport/viewer/timeline.js opreport/viewer/main.js
viewer_parts = opreport/viewer/page.html.inc opreport/viewer/viewer.css.inc \
  opreport/viewer/viewer.js.inc
EXTRA_DIST += $(viewer_modules) opreport/viewer/page.html opreport/viewer/viewer.css
CLEANFILES += $(viewer_parts)
opreport/html/page.$(OBJEXT): $(viewer_parts)
opreport/viewer/page.html.inc: opreport/viewer/page.html
	$(EMBED)
opreport/viewer/viewer.css.inc: opreport/viewer/viewer.css
	$(EMBED)
# A page that is opened from disk can't import, so the modules become one script.
opreport/viewer/viewer.js.inc: $(viewer_modules)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	  { echo 'R"text("use strict";' && \
	    (cd $(srcdir) && $(SED) -e '/^import /d' -e 's/^export //' $(viewer_modules)) && \
	    echo ')text"'; } > $@
