EXTRA_DIST += tests/run tests/try-installed tests/system tests/machines tests/workloads tests/fixtures \
  tests/browser/browsers.py tests/browser/drive.js tests/browser/package.json \
  tests/browser/package-lock.json

if UNIT_TESTS
check_PROGRAMS += tests/unit-tests
tests_unit_tests_SOURCES = units/daemon_tests.cpp units/libsample_tests.cpp
tests_unit_tests_CPPFLAGS = $(AM_CPPFLAGS) $(GTEST_CFLAGS)
tests_unit_tests_LDADD = daemon/libdaemon.a opctl/libopctl.a $(REPORT_LIBS) $(LIBBPF_LIBS) $(GTEST_LIBS)
endif

check-local: $(check_PROGRAMS)
	$(srcdir)/tests/run $(abs_builddir)

if REPORTS
installcheck-local:
	$(srcdir)/tests/try-installed $(DESTDIR)$(bindir)
endif

clean-local:
	rm -rf test-results
