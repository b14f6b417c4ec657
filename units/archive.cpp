#include "libsample/archive/archive.cpp"

#include "libsample/archive/keep_sources.cpp"
