# Each fuzzer is made of the file of its name, and of LDADD.
AM_DEFAULT_SOURCE_EXT = .cpp

if FUZZERS
noinst_PROGRAMS = \
  tests/fuzz/events \
  tests/fuzz/go_table \
  tests/fuzz/heap_ring \
  tests/fuzz/jit_map \
  tests/fuzz/jitdump \
  tests/fuzz/kallsyms \
  tests/fuzz/line_table \
  tests/fuzz/perf_data \
  tests/fuzz/perf_records \
  tests/fuzz/python_code \
  tests/fuzz/python_interpreter \
  tests/fuzz/selections \
  tests/fuzz/settings \
  tests/fuzz/unwind_rules
LDADD = $(FUZZER_LIBS) tests/fuzz/libfuzzing.a daemon/libdaemon.a $(REPORT_LIBS) $(LIBBPF_LIBS)
noinst_LIBRARIES += tests/fuzz/libfuzzing.a
tests_fuzz_libfuzzing_a_SOURCES = tests/fuzz/fuzzing.cpp tests/fuzz/fuzzing.h
endif

EXTRA_DIST += tests/fuzz/seeds
