#include "libsample/record/profiled_command.cpp"
#include "libsample/record/recording.cpp"
#include "libsample/record/recording_options.cpp"
#include "libsample/record/waiter.cpp"
