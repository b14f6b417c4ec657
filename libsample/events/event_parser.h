#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/events/generic_events.h"
#include "libsample/events/pmu.h"
#include "libsample/events/tracepoints.h"
#include "libsample/events/vendor_events.h"

namespace opsample {

// Turns what users type into events; docs/events.md has the grammar. A mistake throws a
// UsageError, and what this machine can't look up an Error.
class EventParser {
 public:
  explicit EventParser(EventUse use = EventUse::kSampling, std::string pmu_folder = kPmuFolder,
                       std::string tracepoint_folder = {})
      : use_(use),
        pmu_folder_(std::move(pmu_folder)),
        tracepoint_folder_(std::move(tracepoint_folder)) {}

  // Events and groups of them, between commas.
  std::vector<Event> parse(std::string_view list);

  // Each is read when it is first asked for.
  const std::vector<Pmu>& pmus();
  const Tracepoints& tracepoints();
  const VendorEvents& vendor_events();

 private:
  std::vector<Event> parse_one(std::string_view text);
  Event parse_terms(std::string_view pmu_name, std::string_view terms);
  Event parse_fields(std::vector<std::string_view> fields);
  std::vector<Event> parse_qualified(const std::string& text);
  Event find(std::string_view name);
  std::optional<Event> find_vendor_event(const std::string& name);
  Event from_generic(const GenericEvent& generic);
  std::vector<const Pmu*> kinds_of_core();
  [[noreturn]] void reject(std::string_view name);

  EventUse use_;
  std::string pmu_folder_;
  std::string tracepoint_folder_;
  std::optional<std::vector<Pmu>> pmus_;
  std::optional<Tracepoints> tracepoints_;
  std::optional<VendorEvents> vendor_events_;
};

// For a text that names one event.
Event parse_event(std::string_view text);

}  // namespace opsample
