#include "libsample/annotate/annotated_assembly.cpp"
#include "libsample/annotate/annotated_source.cpp"
#include "libsample/annotate/objdump.cpp"
#include "libsample/annotate/source_files.cpp"
