bin_PROGRAMS += bin/opfleet
bin_opfleet_SOURCES = units/opfleet.cpp
bin_opfleet_LDADD = $(REPORT_LIBS) $(CURL_LIBS)
dist_man_MANS += man/opfleet.1

CLEANFILES += opfleet/schema.sql.inc
units/opfleet.$(OBJEXT): opfleet/schema.sql.inc
opfleet/schema.sql.inc: opfleet/schema.sql
	$(EMBED)

fleet_units = opfleet/opsample-push.service opfleet/opsample-roll-up.service
unit_DATA += $(fleet_units)
EXTRA_DIST += $(fleet_units:=.in)
CLEANFILES += $(fleet_units)
opfleet/opsample-push.service: opfleet/opsample-push.service.in Makefile
	$(FILL_IN_UNIT)
opfleet/opsample-roll-up.service: opfleet/opsample-roll-up.service.in Makefile
	$(FILL_IN_UNIT)
