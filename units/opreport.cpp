// With fmt 8, this must come before any string is formatted with <fmt/core.h> alone.
#include <fmt/format.h>

#include "opreport/main.cpp"
#include "opreport/options.cpp"
#include "opreport/text/call_graph_report.cpp"
#include "opreport/text/columns.cpp"
#include "opreport/text/columns_text.cpp"
#include "opreport/text/explain.cpp"
#include "opreport/text/flat_report.cpp"
#include "opreport/text/hints.cpp"
#include "opreport/text/images_text.cpp"
#include "opreport/text/threads_report.cpp"
#include "opreport/text/time_axis.cpp"
#include "opreport/text/timeline.cpp"
#include "opreport/text/tree_report.cpp"
