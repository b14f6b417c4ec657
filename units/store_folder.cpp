#include "libsample/store/readers.cpp"
#include "libsample/store/session_directory.cpp"
