#include "libsample/control/settings.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/control/heap_protocol.h"
#include "libsample/events/event_parser.h"

namespace opsample {
namespace {

using Value = std::string_view;

bool is_word(Value value, std::string_view word) { return lower_case(trim(value)) == word; }

std::vector<std::string> list_unless(Value value, std::string_view word) {
  return is_word(value, word) ? std::vector<std::string>{} : split_list(value);
}

template <class Id>
std::vector<Id> parse_ids(Value value, std::string_view what) {
  std::set<Id> ids;
  for (const std::string& item : list_unless(value, "all")) {
    ids.insert(static_cast<Id>(parse_count(item, what, 1, std::numeric_limits<int>::max())));
  }
  return {ids.begin(), ids.end()};
}

template <class Id>
std::string format_ids(const std::vector<Id>& ids) {
  std::vector<std::string> items;
  items.reserve(ids.size());
  for (const Id id : ids) items.push_back(std::to_string(raw(id)));
  return join(items, ",");
}

void set_events(Settings& settings, Value value) {
  settings.events = is_word(value, "default") ? "" : trim(value);
  try {
    EventParser().parse(settings.events);
  } catch (const UsageError&) {
    throw;
  } catch (const Error&) {
    // It is well-formed. What this machine lacks is said when the daemon starts.
  }
}

void set_vmlinux(Settings& settings, Value value) {
  if (value.empty()) throw UsageError("--vmlinux takes a file, or 'auto'");
  const bool is_keyword = is_word(value, kAutomaticVmlinux) || is_word(value, kNoVmlinux);
  settings.vmlinux = is_keyword ? lower_case(value) : std::string(value);
}

void set_ring_size(Settings& settings, Value value) {
  settings.ring_size = is_word(value, "auto") ? 0 : parse_size(value, "--ring-size");
  if (settings.ring_size > 1 << 30) throw UsageError("--ring-size is at most 1G, not '{}'", value);
}

void set_max_size(Settings& settings, Value value) {
  constexpr std::uint64_t kLeast = 16 << 20;
  settings.max_size =
      is_word(value, "none") || is_word(value, "0") ? 0 : parse_size(value, "--max-size");
  if (settings.max_size != 0 && settings.max_size < kLeast)
    throw UsageError("--max-size is at least 16M, or 'none'; not '{}'", value);
}

void set_keep(Settings& settings, Value value) {
  settings.keep = is_word(value, "all") ? Nanoseconds{} : parse_duration(value, "--keep");
  // A bare number would be seconds, and erase what was meant to be days.
  if (parse_integer<std::uint64_t>(trim(value)) ||
      (!is_word(value, "all") && settings.keep < std::chrono::seconds(1)))
    throw UsageError(
        "--keep takes a second or more, with its unit, such as 12h or 7d; or 'all'. Not '{}'",
        value);
}

void set_callgraph(Settings& settings, Value value) {
  settings.callgraph =
      value.empty()
          ? kDeepestStack
          : static_cast<std::uint32_t>(parse_count(value, "--callgraph", 0, kDeepestStack));
}

constexpr auto kUnwindings =
    std::to_array<std::pair<std::string_view, Unwinding>>({{"auto", Unwinding::kAutomatic},
                                                           {"bpf", Unwinding::kBpf},
                                                           {"cfi", Unwinding::kCfi},
                                                           {"dwarf", Unwinding::kCfi},
                                                           {"fp", Unwinding::kFramePointers},
                                                           {"both", Unwinding::kBoth}});

void set_unwind(Settings& settings, Value value) {
  for (const auto& [word, unwinding] : kUnwindings) {
    if (!is_word(value, word)) continue;
    settings.unwinding = unwinding;
    return;
  }
  throw UsageError("--unwind takes auto, bpf, cfi, fp or both, not '{}'", value);
}

std::string format_unwind(const Settings& settings) {
  const auto* found = std::ranges::find(kUnwindings, settings.unwinding,
                                        [](const auto& entry) { return entry.second; });
  return std::string(found->first);
}

bool parse_switch(Value value, std::string_view option) {
  const auto is_any = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return is_word(value, word); });
  };
  if (is_any({"", "yes", "on", "true", "1"})) return true;
  if (is_any({"no", "off", "false", "0"})) return false;
  throw UsageError("{} takes yes or no, not '{}'", option, value);
}

std::string format_switch(bool is_on) { return is_on ? "yes" : "no"; }

void set_stack_size(Settings& settings, Value value) {
  constexpr std::uint64_t kLargestCopy = 65528;  // a record's size has 16 bits
  const std::uint64_t size = parse_size(value, "--stack-size");
  if (size < 256 || size > 64 << 10)
    throw UsageError("--stack-size is from 256 to 64K, not '{}'", value);
  settings.stack_size = static_cast<std::uint32_t>(std::min(size / 8 * 8, kLargestCopy));
}

void set_heap(Settings& settings, Value value) {
  const bool is_on = is_word(value, "") || is_word(value, "yes") || is_word(value, "on");
  const bool is_off = is_word(value, "no") || is_word(value, "off");
  settings.heap = is_on ? heap::kDefaultDistance : is_off ? 0 : parse_size(value, "--heap");
  if (!is_off && (settings.heap == 0 || settings.heap > heap::kLongestDistance))
    throw UsageError("--heap takes the bytes between samples, from 1 to 1G, or 'no'; not '{}'",
                     value);
}

void set_separate(Settings& settings, Value value) {
  constexpr std::array kParts{"library", "kernel", "thread", "cpu"};
  std::set<std::string> chosen;
  for (const std::string& item : list_unless(lower_case(value), "none")) {
    if (item == "all") {
      chosen.insert(kParts.begin(), kParts.end());
    } else if (item == "lib" || item == "kernel") {
      chosen.insert({"library", item == "lib" ? "library" : item});
    } else if (std::ranges::count(kParts, item) > 0) {
      chosen.insert(item);
    } else {
      throw UsageError("--separate takes none, library, kernel, thread, cpu or all, not '{}'",
                       item);
    }
  }
  settings.separate.clear();
  for (const char* part : kParts) {
    if (chosen.contains(part)) settings.separate.emplace_back(part);
  }
}

struct Key {
  std::string_view name;
  void (*set)(Settings&, Value);
  std::string (*get)(const Settings&);
};

constexpr auto kKeys = std::to_array<Key>({
    {"event", set_events, [](const Settings& s) { return s.events; }},
    {"frequency",
     [](Settings& s, Value v) { s.frequency = parse_count(v, "--frequency", 1, 1'000'000); },
     [](const Settings& s) { return std::to_string(s.frequency); }},
    {"image", [](Settings& s, Value v) { s.images = list_unless(v, "all"); },
     [](const Settings& s) { return join_list(s.images); }},
    {"cpu",
     [](Settings& s, Value v) { s.cpus = parse_cpu_list(is_word(v, "all") ? "" : v, "--cpu"); },
     [](const Settings& s) { return format_cpu_list(s.cpus); }},
    {"pid", [](Settings& s, Value v) { s.pids = parse_ids<Pid>(v, "--pid"); },
     [](const Settings& s) { return format_ids(s.pids); }},
    {"tid", [](Settings& s, Value v) { s.tids = parse_ids<Tid>(v, "--tid"); },
     [](const Settings& s) { return format_ids(s.tids); }},
    {"vmlinux", set_vmlinux, [](const Settings& s) { return s.vmlinux; }},
    {"callgraph", set_callgraph, [](const Settings& s) { return std::to_string(s.callgraph); }},
    {"unwind", set_unwind, format_unwind},
    {"stack-size", set_stack_size, [](const Settings& s) { return std::to_string(s.stack_size); }},
    {"off-cpu", [](Settings& s, Value v) { s.off_cpu = parse_switch(v, "--off-cpu"); },
     [](const Settings& s) { return format_switch(s.off_cpu); }},
    {"syscalls", [](Settings& s, Value v) { s.syscalls = parse_switch(v, "--syscalls"); },
     [](const Settings& s) { return format_switch(s.syscalls); }},
    {"io", [](Settings& s, Value v) { s.io = parse_switch(v, "--io"); },
     [](const Settings& s) { return format_switch(s.io); }},
    {"heap", set_heap,
     [](const Settings& s) { return s.heap == 0 ? "no" : std::to_string(s.heap); }},
    {"command-lines",
     [](Settings& s, Value v) { s.command_lines = parse_switch(v, "--command-lines"); },
     [](const Settings& s) { return format_switch(s.command_lines); }},
    {"sources", [](Settings& s, Value v) { s.sources = parse_switch(v, "--sources"); },
     [](const Settings& s) { return format_switch(s.sources); }},
    {"ring-size", set_ring_size, [](const Settings& s) { return std::to_string(s.ring_size); }},
    {"max-size", set_max_size, [](const Settings& s) { return std::to_string(s.max_size); }},
    {"keep", set_keep, [](const Settings& s) { return format_offset(s.keep); }},
    {"separate", set_separate, [](const Settings& s) { return join_list(s.separate); }},
    {"group", [](Settings& s, Value v) { s.group = is_word(v, "none") ? "" : v; },
     [](const Settings& s) { return s.group; }},
});

std::string_view without_quotes(std::string_view value) {
  const bool quoted = value.size() >= 2 && value.front() == value.back() &&
                      (value.front() == '"' || value.front() == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

// Text that was pasted from a web page has no-break spaces.
std::string_view trim_pasted(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  for (text = trim(text); text.starts_with(kNoBreakSpace);) text = trim(text.substr(2));
  while (text.ends_with(kNoBreakSpace)) text = trim(text.substr(0, text.size() - 2));
  return text;
}

// The value in what follows a '='. A '#' inside a word or double quotes is not a comment: paths may
// hold one.
std::string_view value_in(std::string_view text) {
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] != '#' || (text[at - 1] != ' ' && text[at - 1] != '\t')) continue;
    const std::string_view before = trim_pasted(text.substr(0, at));
    const bool is_in_quotes = before.starts_with('"') && without_quotes(before) == before;
    if (!is_in_quotes) return without_quotes(before);
  }
  return without_quotes(trim_pasted(text));
}

}  // namespace

bool Settings::has_key(std::string_view key) {
  return std::ranges::count(kKeys, key, &Key::name) > 0;
}

bool Settings::value_is_optional(std::string_view key) {
  return key == "callgraph" || key == "off-cpu" || key == "heap" || key == "command-lines" ||
         key == "sources" || key == "syscalls" || key == "io";
}

void Settings::set(std::string_view key, std::string_view value) {
  const auto* found = std::ranges::find(kKeys, key, &Key::name);
  if (found == kKeys.end()) {
    std::vector<std::string> names;
    for (const Key& known : kKeys) names.emplace_back(known.name);
    throw UsageError("there is no setting '{}'; the settings are {}", key, join(names, ", "));
  }
  if (printable(value) != value) throw UsageError("--{} cannot hold control characters", key);
  if (value_in(fmt::format("\"{}\"", value)) != value)
    throw UsageError("--{} cannot hold a double quote before a '#', which begins a comment", key);
  found->set(*this, value);
}

std::string Settings::to_text() const {
  std::string text;
  for (const Key& key : kKeys) {
    const std::string value = key.get(*this);
    if (value == key.get(Settings{})) continue;
    const char* quote = value_in(" " + value) == value ? "" : "\"";
    text += fmt::format("{0} = {2}{1}{2}\n", key.name, value, quote);
  }
  return text;
}

Settings Settings::from_text(std::string_view text, std::string_view source) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error("{} is not plain text (is it UTF-16?); save it as UTF-8", source);
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const bool ends_lines_with_cr = text.find('\n') == std::string_view::npos;
  Settings settings;
  std::set<std::string> seen;
  int number = 0;
  for (std::string_view line : split(text, ends_lines_with_cr ? '\r' : '\n')) {
    ++number;
    line = trim_pasted(line);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    try {
      const auto equals = line.find('=');
      if (equals == std::string_view::npos) throw Error("'{}' is not `key = value`", line);
      std::string key = lower_case(trim_pasted(line.substr(0, equals)));
      std::ranges::replace(key, '_', '-');
      if (!seen.insert(key).second) throw Error("'{}' is set twice", key);
      settings.set(key, value_in(line.substr(equals + 1)));
    } catch (const Error& error) {
      throw Error("{}, line {}: {}; correct or remove that line", source, number, error.what());
    }
  }
  return settings;
}

}  // namespace opsample
