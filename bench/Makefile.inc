check_PROGRAMS += bench/week
bench_week_SOURCES = bench/week.cpp
bench_week_LDADD = $(DAEMON_LIBS)

EXTRA_DIST += bench/run bench/collecting.py bench/growth.py bench/lines.py bench/measure.py \
  bench/page.py bench/soak.py bench/stacks.py bench/trees.py bench/waits.py bench/week.py bench/workloads
