bin_PROGRAMS += bin/opreport
bin_opreport_SOURCES = units/opreport.cpp units/opreport_exports.cpp units/opreport_html.cpp
bin_opreport_LDADD = $(REPORT_LIBS)
dist_man_MANS += man/opreport.1

bin_PROGRAMS += bin/optop
bin_optop_SOURCES = units/optop.cpp opreport/top/terminal.cpp
bin_optop_LDADD = $(REPORT_LIBS) $(NCURSES_LIBS)
dist_man_MANS += man/optop.1

# A file that is opened from disk can't import, so its modules become one script.
JOIN_MODULES = $(MKDIR_P) $(@D) && \
  { echo 'R"text("use strict";' && \
    (cd $(srcdir) && $(SED) -e '/^import /d' -e 's/^export //' $$modules) && \
    echo ')text"'; } > $@

flame_graph_parts = opreport/export/flame_graph.css.inc opreport/export/flame_graph.js.inc
CLEANFILES += $(flame_graph_parts)
units/opreport_exports.$(OBJEXT): $(flame_graph_parts)
opreport/export/flame_graph.css.inc: opreport/export/flame_graph.css
	$(EMBED)
flame_graph_modules = opreport/html/viewer/search.js opreport/export/flame_graph.js
opreport/export/flame_graph.js.inc: $(flame_graph_modules)
	$(AM_V_GEN)modules='$(flame_graph_modules)'; $(JOIN_MODULES)

# A module comes after those whose values it needs while it is loaded.
viewer_modules = \
  opreport/html/viewer/dom.js \
  opreport/html/viewer/data.js \
  opreport/html/viewer/frames.js \
  opreport/html/viewer/search.js \
  opreport/html/viewer/tree.js \
  opreport/html/viewer/sums.js \
  opreport/html/viewer/branches.js \
  opreport/html/viewer/lines.js \
  opreport/html/viewer/scene.js \
  opreport/html/viewer/marks.js \
  opreport/html/viewer/figures.js \
  opreport/html/viewer/explanations.js \
  opreport/html/viewer/rankings.js \
  opreport/html/viewer/summary.js \
  opreport/html/viewer/flame.js \
  opreport/html/viewer/tree_columns.js \
  opreport/html/viewer/tree_table.js \
  opreport/html/viewer/callers.js \
  opreport/html/viewer/listing.js \
  opreport/html/viewer/source.js \
  opreport/html/viewer/ranges.js \
  opreport/html/viewer/live_heap.js \
  opreport/html/viewer/timeline.js \
  opreport/html/viewer/io.js \
  opreport/html/viewer/controls.js \
  opreport/html/viewer/main.js
viewer_parts = opreport/html/viewer/page.html.inc opreport/html/viewer/viewer.css.inc \
  opreport/html/viewer/viewer.js.inc
CLEANFILES += $(viewer_parts)
units/opreport_html.$(OBJEXT): $(viewer_parts)
opreport/html/viewer/page.html.inc: opreport/html/viewer/page.html
	$(EMBED)
opreport/html/viewer/viewer.css.inc: opreport/html/viewer/viewer.css
	$(EMBED)
opreport/html/viewer/viewer.js.inc: $(viewer_modules)
	$(AM_V_GEN)modules='$(viewer_modules)'; $(JOIN_MODULES)
