#include "libsample/events/event_parser.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <limits>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/events/perf_abi.h"

namespace opsample {
namespace {

constexpr std::size_t kMostEvents = 4096;

// At the commas that are outside /…/ and {…}.
std::vector<std::string_view> split_events(std::string_view list) {
  std::vector<std::string_view> items;
  bool in_terms = false;
  int braces = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    const char c = i < list.size() ? list[i] : ',';
    in_terms ^= c == '/';
    braces += c == '{' ? 1 : c == '}' ? -1 : 0;
    if (c != ',' || in_terms || braces != 0) continue;
    if (const auto item = trim(list.substr(start, i - start)); !item.empty()) items.push_back(item);
    start = i + 1;
  }
  if (in_terms || braces != 0)
    throw UsageError("'{}' lacks a closing {}", list, in_terms ? "/" : "brace");
  return items;
}

bool are_modifiers(std::string_view word) {
  return !word.empty() && word.find_first_not_of("ukpUKP") == std::string_view::npos;
}

void apply_modifiers(std::vector<Event>& events, std::string_view word) {
  if (word.starts_with(':')) word.remove_prefix(1);
  if (word.empty()) return;
  if (!are_modifiers(word))
    throw UsageError("'{}' are no modifiers: they are u (user space), k (kernel) and p (precise)",
                     word);
  const std::string letters = lower_case(word);
  const auto count = [&](char letter) {
    return static_cast<unsigned>(std::ranges::count(letters, letter));
  };
  for (Event& event : events) {
    if (count('u') + count('k') > 0)
      std::tie(event.user, event.kernel) = std::pair(count('u') > 0, count('k') > 0);
    if (count('p') > 0) event.precision = std::min(count('p'), kMostPrecise);
  }
}

// OProfile's scripts give these events with the mask that is part of what they mean.
std::uint64_t customary_mask(std::string_view name) {
  const std::string event = lower_case(name);
  if (event == "llc_misses") return 0x41;
  if (event == "llc_refs") return 0x4f;
  return event == "unhalted_reference_cycles" ? 1 : 0;
}

std::uint64_t parse_period(std::string_view text, const Event& event) {
  return parse_count(text, "the count of " + event.name,
                     event.is_clock() ? kShortestTimerPeriod : 1,
                     std::numeric_limits<std::int64_t>::max());
}

}  // namespace

const std::vector<Pmu>& EventParser::pmus() {
  return pmus_ ? *pmus_ : pmus_.emplace(list_pmus(pmu_folder_));
}
const Tracepoints& EventParser::tracepoints() {
  return tracepoints_ ? *tracepoints_ : tracepoints_.emplace(tracepoint_folder_);
}
const VendorEvents& EventParser::vendor_events() {
  return vendor_events_ ? *vendor_events_ : vendor_events_.emplace();
}

std::vector<Event> EventParser::parse(std::string_view list) {
  std::vector<Event> events;
  std::set<std::string> seen;
  unsigned groups = 0;
  for (const std::string_view item : split_events(list)) {
    std::vector<Event> members;
    if (item.starts_with('{')) {
      const std::size_t close = item.rfind('}');
      const std::string_view inside = item.substr(1, close - 1);
      if (inside.find('{') != std::string_view::npos)
        throw UsageError("'{}' has a group in a group; make it one", item);
      members = parse(inside);
      apply_modifiers(members, item.substr(close + 1));
      ++groups;
      for (Event& member : members) member.group = groups;
    } else {
      members = parse_one(item);
    }
    for (Event& event : members) {
      if (!event.kernel && !event.user)
        throw UsageError("'{}' is for neither the kernel nor user space: set one of them to 1",
                         item);
      if (!seen.insert(event.name_with_modifier()).second)
        throw UsageError("the event {} is given twice; give it once", event.name);
      events.push_back(std::move(event));
    }
    if (events.size() > kMostEvents)
      throw UsageError("more than {} events are given; give fewer", kMostEvents);
  }
  return events;
}

std::vector<Event> EventParser::parse_one(std::string_view text) {
  std::vector<Event> events;
  if (const std::size_t open = text.find('/'); open != std::string_view::npos) {
    const std::size_t close = text.rfind('/');
    events = {parse_terms(text.substr(0, open), text.substr(open + 1, close - open - 1))};
    apply_modifiers(events, text.substr(close + 1));
    return events;
  }
  auto fields = split(text, ':');
  std::vector<std::string_view> modifiers;
  for (; fields.size() > 1 && are_modifiers(fields.back()); fields.pop_back())
    modifiers.push_back(fields.back());
  // "PMU::NAME" is one name.
  if (fields.size() > 2 && fields[1].empty()) {
    fields[2] = {fields[0].begin(), fields[2].end()};
    fields.erase(fields.begin(), fields.begin() + 2);
  }
  if (fields.size() == 1 || parse_unsigned(fields[1])) {
    events = {parse_fields(fields)};
  } else {
    events = parse_qualified(std::string(fields.front().begin(), fields.back().end()));
  }
  for (const std::string_view word : modifiers) apply_modifiers(events, word);
  if (!modifiers.empty()) events.front().as_in_oprofile.clear();
  return events;
}

Event EventParser::parse_terms(std::string_view pmu_name, std::string_view terms) {
  std::vector<std::string> own = split_list(lower_case(terms));
  const auto take_value = [&](std::string_view key) {
    std::optional<std::string> value;
    std::erase_if(own, [&](const std::string& term) {
      if (term.starts_with(key)) value = term.substr(key.size());
      return term.starts_with(key);
    });
    return value;
  };
  const auto period = take_value("period=");
  const auto name = take_value("name=");
  Event event{fmt::format("{}/{}/", lower_case(pmu_name), join(own, ",")), {}};
  for (const Pmu& pmu : pmus()) {
    // "cpu" stands for the cores, whatever this machine calls them.
    if (lower_case(pmu.name) == lower_case(pmu_name) ||
        (pmu.is_core && lower_case(pmu_name) == "cpu")) {
      event.codes.push_back(pmu.encode(join(own, ",")));
    }
  }
  if (event.codes.empty() && own.empty())
    event = parse_one(pmu_name).front();  // as in "page-faults/period=10/"
  if (event.codes.empty()) {
    std::vector<std::string> names;
    for (const Pmu& pmu : pmus()) names.push_back(pmu.name);
    throw Error("this machine has no PMU '{}'; it has {}", pmu_name, join(names, ", "));
  }
  if (period) event.period = parse_period(*period, event);
  if (name && !name->empty()) event.name = *name;
  return event;
}

// NAME[:COUNT][:UNITMASK[:KERNEL[:USER]]]
Event EventParser::parse_fields(std::vector<std::string_view> fields) {
  const std::string name(fields.front());
  std::optional<std::string_view> count;
  if (use_ == EventUse::kSampling && fields.size() > 1) {
    count = fields[1];
    fields.erase(fields.begin() + 1);
  }
  if (fields.size() > 4) {
    throw UsageError("{} has too many fields: write NAME:{}UNITMASK:KERNEL:USER", name,
                     use_ == EventUse::kSampling ? "COUNT:" : "");
  }
  std::optional<Event> event;
  const auto mask = fields.size() > 1 ? parse_unsigned(fields[1]) : 0;
  if (mask == 0U || mask == customary_mask(name)) {
    event = find(name);
  } else {
    event = find_vendor_event(mask ? fmt::format("{}:{:#x}", name, *mask)
                                   : fmt::format("{}:{}", name, fields[1]));
    if (!event) {
      throw UsageError("{} takes no unit mask here: write 0{}, or give the whole code as rNNNN",
                       find(name).name,
                       use_ == EventUse::kCounting ? " (there is no COUNT in counting)" : "");
    }
  }
  if (count) event->period = parse_period(*count, *event);
  if (fields.size() > 2)
    event->kernel = parse_count(fields[2], "an event's KERNEL field", 0, 1) > 0;
  if (fields.size() > 3) event->user = parse_count(fields[3], "an event's USER field", 0, 1) > 0;
  if (fields.size() > 1 || is_oprofile_name(name)) event->as_in_oprofile = name;
  for (std::size_t i = 1; i < fields.size(); ++i)
    event->as_in_oprofile +=
        i == 1 && mask ? fmt::format(":{:#x}", *mask) : fmt::format(":{}", fields[i]);
  return std::move(*event);
}

// A tracepoint, or a vendor's name with its unit masks. Either may end in ":COUNT".
std::vector<Event> EventParser::parse_qualified(const std::string& text) {
  const std::string_view last = std::string_view(text).substr(text.rfind(':') + 1);
  const bool has_count = use_ == EventUse::kSampling && parse_integer<std::uint64_t>(last);
  const std::string name = has_count ? text.substr(0, text.rfind(':')) : text;
  std::vector<Event> events;
  // A tracepoint is rare enough, as a rule, for each to be worth a sample.
  for (const std::string& tracepoint : tracepoints().names(name))
    events.push_back({tracepoint, {tracepoints().code_of(tracepoint)}, 1});
  if (events.empty()) {
    auto vendors = find_vendor_event(name);
    if (!vendors && find_generic_event(name.substr(0, name.find(':'))) != nullptr) {
      throw UsageError("in '{}', a count or the modifiers u, k and p may follow the name", text);
    }
    if (!vendors && !tracepoints().problem().empty())
      throw Error("cannot look up {}: {}", name, tracepoints().problem());
    if (!vendors) reject(name);
    events = {std::move(*vendors)};
  }
  for (Event& event : events) {
    if (has_count) event.period = parse_period(last, event);
  }
  return events;
}

Event EventParser::find(std::string_view name) {
  if (const GenericEvent* generic = find_generic_event(name)) return from_generic(*generic);
  const std::string wanted = lower_case(name);
  if (const auto code = wanted.starts_with('r') ? parse_integer<std::uint64_t>(wanted.substr(1), 16)
                                                : std::nullopt) {
    Event event{event_name(PERF_TYPE_RAW, *code), {}};
    for (const Pmu* pmu : kinds_of_core())
      event.codes.push_back({.type = pmu->type, .config = *code, .cpus = pmu->cpus});
    if (event.codes.empty()) event.codes = {{PERF_TYPE_RAW, *code}};
    return event;
  }
  Event event{wanted, {}};
  for (const Pmu& pmu : pmus()) {
    const std::string terms = event.codes.empty() || pmu.is_core ? pmu.terms_of(wanted) : "";
    if (!terms.empty()) event.codes.push_back(pmu.encode(terms));
  }
  if (!event.codes.empty()) return event;
  if (auto vendors = find_vendor_event(std::string(name))) return std::move(*vendors);
  reject(name);
}

std::optional<Event> EventParser::find_vendor_event(const std::string& name) {
  auto code = vendor_events().encode(name);
  if (!code) return std::nullopt;
  for (const Pmu& pmu : pmus()) {
    if (pmu.type == code->type) code->cpus = pmu.cpus;
  }
  return Event{lower_case(name), {std::move(*code)}};
}

Event EventParser::from_generic(const GenericEvent& generic) {
  Event event{generic.name, {}};
  for (const Pmu* pmu :
       generic.type == PERF_TYPE_SOFTWARE ? std::vector<const Pmu*>() : kinds_of_core()) {
    // A PMU's own name for it works on every kernel; picking a PMU by the code needs a recent one.
    const auto names = pmu->event_names();
    const auto own = std::ranges::find_if(
        names, [&](const std::string& name) { return generic.is_called(name); });
    event.codes.push_back(own != names.end()
                              ? pmu->encode(*own)
                              : EventCode{.type = generic.type,
                                          .config = generic.config | std::uint64_t{pmu->type}
                                                                         << perf_abi::kPmuTypeShift,
                                          .cpus = pmu->cpus});
  }
  if (event.codes.empty()) event.codes = {{generic.type, generic.config}};
  return event;
}

// None unless the machine is hybrid.
std::vector<const Pmu*> EventParser::kinds_of_core() {
  std::vector<const Pmu*> cores;
  for (const Pmu& pmu : pmus()) {
    if (pmu.is_core) cores.push_back(&pmu);
  }
  return cores.size() > 1 ? cores : std::vector<const Pmu*>();
}

void EventParser::reject(std::string_view name) {
  std::vector<std::string> names;
  if (name.find(':') != std::string_view::npos) names = tracepoints().names();
  for (const GenericEvent& event : generic_events()) names.push_back(event.name);
  for (const Pmu& pmu : pmus()) std::ranges::copy(pmu.event_names(), std::back_inserter(names));
  for (ListedEvent& event : vendor_events().list()) names.push_back(std::move(event.name));
  const auto near = nearest_words(name, names);
  throw UsageError("unknown event '{}'; {}`opctl --list-events` shows what this machine has", name,
                   near.empty() ? "" : fmt::format("did you mean {}? ", join(near, " or ")));
}

Event parse_event(std::string_view text) {
  std::vector<Event> events = EventParser().parse(text);
  if (events.size() != 1) throw UsageError("'{}' must name one event", text);
  return std::move(events.front());
}

}  // namespace opsample
