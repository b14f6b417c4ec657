check_PROGRAMS += bench/week
bench_week_SOURCES = bench/week.cpp
bench_week_LDADD = $(DAEMON_LIBS)

check_PROGRAMS += bench/replay
bench_replay_SOURCES = bench/replay.cpp
bench_replay_LDADD = $(DAEMON_LIBS)

EXTRA_DIST += bench/run bench/collecting.py bench/growth.py bench/languages.py bench/lines.py \
  bench/measure.py bench/page.py bench/scale.py bench/soak.py bench/stacks.py bench/trees.py \
  bench/building.py bench/fleet.py bench/heap.py bench/syscalls.py bench/waits.py bench/week.py bench/workloads
