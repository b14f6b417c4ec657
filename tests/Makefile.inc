EXTRA_DIST += tests/run tests/try-installed tests/system tests/machines tests/workloads tests/fixtures \
  tests/browser/chromium.py tests/browser/drive.js tests/browser/package.json \
  tests/browser/package-lock.json

if UNIT_TESTS
check_PROGRAMS += tests/unit-tests
tests_unit_tests_SOURCES = \
  tests/unit/daemon/jit_map_test.cpp \
  tests/unit/daemon/kernel_test.cpp \
  tests/unit/daemon/pipeline_test.cpp \
  tests/unit/daemon/ring_test.cpp \
  tests/unit/daemon/skid_test.cpp \
  tests/unit/daemon/unwind_test.cpp \
  tests/unit/daemon/upkeep_test.cpp \
  tests/unit/daemon/waits_test.cpp \
  tests/unit/libsample/base_test.cpp \
  tests/unit/libsample/cli_test.cpp \
  tests/unit/libsample/control_test.cpp \
  tests/unit/libsample/events_test.cpp \
  tests/unit/libsample/noise_test.cpp \
  tests/unit/libsample/real_pmus_test.cpp \
  tests/unit/libsample/store_test.cpp \
  tests/unit/libsample/symbols_test.cpp \
  tests/unit/libsample/time_range_test.cpp \
  tests/unit/pmu_models.cpp tests/unit/pmu_models.h \
  tests/unit/support.h
tests_unit_tests_CPPFLAGS = $(AM_CPPFLAGS) $(GTEST_CFLAGS)
tests_unit_tests_LDADD = daemon/libdaemon.a opctl/libopctl.a $(REPORT_LIBS) $(GTEST_LIBS)
endif

check-local: $(check_PROGRAMS)
	$(srcdir)/tests/run $(abs_builddir)

if REPORTS
installcheck-local:
	$(srcdir)/tests/try-installed $(DESTDIR)$(bindir)
endif

clean-local:
	rm -rf test-results

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
