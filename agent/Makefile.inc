# What runs inside the profiled programs.

node_preload = libexec/opsample/node-preload.cjs
preloaddir = $(pkglibexecdir)
preload_DATA = $(node_preload)
CLEANFILES += $(node_preload)
EXTRA_DIST += agent/node-preload.cjs
$(node_preload): agent/node-preload.cjs
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $(srcdir)/agent/node-preload.cjs >$@

# A JVM loads this library, so it has flags of its own: it is never static or sanitized, and without
# exceptions it needs only the C library.
if JAVA_AGENT
pkglibexec_PROGRAMS += libexec/opsample/libopsample-jvmti.so
libexec_opsample_libopsample_jvmti_so_SOURCES = units/agent.cpp
libexec_opsample_libopsample_jvmti_so_LINK = \
  $(CXX) $(AGENT_CXXFLAGS) -shared -pthread -Wl,--as-needed,-z,defs $(LDFLAGS) -o $@
units/agent.$(OBJEXT): units/agent.cpp
	$(AM_V_CXX)$(CXX) -I$(top_srcdir) $(JVMTI_CFLAGS) $(CPPFLAGS) $(AM_CXXFLAGS) $(AGENT_CXXFLAGS) \
	  -D_FILE_OFFSET_BITS=64 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti \
	  -MD -MP -MT $@ -MF units/$(DEPDIR)/agent.Po -c -o $@ $(srcdir)/units/agent.cpp
endif
