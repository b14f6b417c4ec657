#include "opctl/ophelp/event_list.h"

#include <linux/perf_event.h>

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/events/cpus.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/negotiation.h"

namespace opsample {
namespace {

class EventList {
 public:
  explicit EventList(const std::string& word) : word_(lower_case(word)) {}

  bool is_wanted(const ListedEvent& event) const {
    return lower_case(event.name + "\n" + event.description + "\n" + join(event.unit_masks, "\n"))
               .find(word_) != std::string::npos;
  }

  bool can_open(const std::string& name) {
    try {
      std::vector<Event> event{parser.parse(name).at(0)};
      const auto& cpus = event.front().codes.front().cpus;
      Trial trial{.use = EventUse::kCounting, .cpus = {cpus.empty() ? cpu_ : cpus.front()}};
      if (probe(event.front(), trial) == 0) return true;
      trial.thread = kThisThread;
      return !negotiate_what_is_permitted(event, trial);
    } catch (const Error&) {
      return false;
    }
  }

  void add_section(std::string_view title, const std::vector<ListedEvent>& events,
                   std::string_view if_none) {
    if (events.empty() && !word_.empty()) return;
    text += fmt::format("{}{}:\n", text.empty() ? "" : "\n", title);
    if (events.empty()) text += fmt::format("  none: {}\n", if_none);
    for (const ListedEvent& event : events) {
      text += "  " +
              std::string(trim(fmt::format("{:27} {}", event.name, printable(event.description)))) +
              "\n";
      for (const std::string& mask : event.unit_masks)
        text += fmt::format("      :{}\n", printable(mask));
    }
  }

  template <class Test>
  std::vector<ListedEvent> keep(std::vector<ListedEvent> events, Test is_usable) {
    std::erase_if(events,
                  [&](const ListedEvent& event) { return !is_wanted(event) || !is_usable(event); });
    return events;
  }

  EventParser parser;
  std::string text;

 private:
  std::string word_;
  Cpu cpu_ = online_cpus().front();
};

std::vector<ListedEvent> generic_of(bool software) {
  std::vector<ListedEvent> events;
  for (const GenericEvent& event : generic_events()) {
    if ((event.type == PERF_TYPE_SOFTWARE) == software)
      events.push_back({event.name, event.description});
  }
  return events;
}

// Under OProfile's names, where it has some. The kernel, and not the user, chooses a counter.
std::string oprofile_entries(const GenericEvent& event) {
  std::vector<std::string> names;
  for (const std::string_view alias : split(event.aliases, ' ')) {
    if (is_oprofile_name(upper_case(alias))) names.push_back(upper_case(alias));
  }
  if (names.empty()) names = {event.name};
  const bool is_clock = Event{event.name, {{event.type, event.config}}}.is_clock();
  std::string text;
  for (const std::string& name : names) {
    text += fmt::format("{}: (counter: all)\n\t{} (min count: {})\n", name, event.description,
                        is_clock ? kShortestTimerPeriod : 1);
  }
  return text;
}

void add_tracepoints(EventList& list, bool is_search) {
  const Tracepoints& tracepoints = list.parser.tracepoints();
  std::vector<ListedEvent> events;
  // Closing a tracepoint takes the kernel a while, so permission alone is tried.
  const bool is_allowed = list.can_open("context-switches");
  for (const std::string& name : is_allowed ? tracepoints.names() : std::vector<std::string>()) {
    const std::string all = name.substr(0, name.find(':')) + ":*";
    if (is_search) {
      events.push_back({name});
    } else if (events.empty() || events.back().name != all) {
      events.push_back({all});
    }
  }
  list.add_section(is_search ? "Tracepoints" : "Tracepoints (`ophelp sched:` lists one system's)",
                   list.keep(events, [](const ListedEvent&) { return true; }),
                   tracepoints.problem().empty() ? "they need sudo; see `opctl --check`"
                                                 : tracepoints.problem());
}

}  // namespace

std::string events_text(const EventListing& listing) {
  const std::string& word = listing.word;
  EventList list(word);
  const auto opens = [&](const ListedEvent& event) { return list.can_open(event.name); };
  constexpr std::string_view kNoCounters =
      "no hardware counters can be opened here; see `opctl --check`";
  const std::vector<ListedEvent> hardware = list.keep(generic_of(false), opens);
  const std::vector<ListedEvent> software = list.keep(generic_of(true), opens);
  list.add_section("Hardware events", hardware, kNoCounters);
  list.add_section("Software events", software, "perf events are not allowed; see `opctl --check`");

  std::vector<ListedEvent> of_pmus;
  for (const Pmu& pmu : list.parser.pmus()) {
    for (const std::string& name : pmu.event_names())
      of_pmus.push_back({fmt::format("{}/{}/", pmu.name, name), pmu.terms_of(lower_case(name))});
  }
  list.add_section("Events that PMUs name", list.keep(of_pmus, opens),
                   "no PMU names one that can be opened");

  const VendorEvents& vendor = list.parser.vendor_events();
  const auto opens_with_a_mask = [&](const ListedEvent& event) {
    const std::string mask =
        event.unit_masks.empty()
            ? ""
            : ":" + event.unit_masks.front().substr(0, event.unit_masks.front().find(' '));
    return listing.unchecked || list.can_open(event.name + mask);
  };
  list.add_section("The vendor's events", list.keep(vendor.list(), opens_with_a_mask),
                   vendor.problem().empty() ? kNoCounters : vendor.problem());
  add_tracepoints(list, !word.empty());
  if (list.text.empty())
    throw Error(
        "no event that can be opened here has '{}' in its name or description; `ophelp` lists all",
        word);
  if (!listing.oprofile_names || !word.empty()) return list.text;
  list.text += "\nAs OProfile's scripts look for them:\n";
  for (const auto* events : {&hardware, &software}) {
    for (const ListedEvent& event : *events)
      list.text += oprofile_entries(*find_generic_event(event.name));
  }
  return list.text;
}

}  // namespace opsample
