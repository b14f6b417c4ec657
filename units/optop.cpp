// With fmt 8, this must come before any string is formatted with <fmt/core.h> alone.
#include <fmt/format.h>

#include "opreport/top/browser.cpp"
#include "opreport/top/feed.cpp"
#include "opreport/top/main.cpp"
#include "opreport/top/screens.cpp"
#include "opreport/top/views.cpp"
