# The library that `operf --heap` preloads. Like the Java agent, it is never static or sanitized,
# and needs only the C library. Its symbols are bound at load, since binding one later takes more
# stack than a small thread may have.
if HEAP_LIBRARY
pkglibexec_PROGRAMS += libexec/opsample/libopsample-heap.so
libexec_opsample_libopsample_heap_so_SOURCES = units/heap.cpp
libexec_opsample_libopsample_heap_so_LINK = \
  $(CXX) $(AGENT_CXXFLAGS) -shared -pthread -Wl,--as-needed,-z,defs,-z,now $(LDFLAGS) -o $@
units/heap.$(OBJEXT): units/heap.cpp
	$(AM_V_CXX)$(CXX) -I$(top_srcdir) $(CPPFLAGS) $(AM_CXXFLAGS) $(AGENT_CXXFLAGS) -O2 \
	  -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -fno-builtin -fasynchronous-unwind-tables \
	  -MD -MP -MT $@ -MF units/$(DEPDIR)/heap.Po -c -o $@ $(srcdir)/units/heap.cpp
endif
