#include "daemon/heap/heap_analyzer.cpp"
#include "daemon/heap/live_heap.cpp"
#include "daemon/sources/heap/heap_ring.cpp"
#include "daemon/sources/heap/heap_source.cpp"
