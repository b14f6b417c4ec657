#include "opctl/ocount/count_formats.cpp"
#include "opctl/ocount/count_table.cpp"
#include "opctl/ocount/counting.cpp"
#include "opctl/ocount/main.cpp"
