#include "libsample/query/specifications.h"

#include <algorithm>
#include <limits>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"

namespace opsample {
namespace {

template <class T>
void add_numbers(std::vector<T>& numbers, std::string_view list, std::string_view what) {
  constexpr std::uint64_t kMost =
      sizeof(T) == 8 ? std::numeric_limits<std::int64_t>::max() : std::numeric_limits<int>::max();
  for (const std::string& item : split_list(list))
    numbers.push_back(static_cast<T>(parse_count(item, what, 0, kMost)));
}

template <class T>
void append(std::vector<T>& items, const std::vector<T>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

ThreadState parse_cause(std::string_view word, std::string_view what) {
  if (lower_case(word) == "pipe") return ThreadState::kNetwork;
  return static_cast<ThreadState>(
      1 + choose(word, what, {state_names().begin() + 1, state_names().end()}));
}

// False if `tag` is none of the specifications. Errors call it `as_typed`.
bool apply_specification(std::string_view tag, const std::string& as_typed,
                         const std::string& value, Selection& selection, SessionChoice& sessions) {
  const std::vector<std::pair<std::string_view, std::vector<std::string>*>> lists{
      {"session", &sessions.names},
      {"session-exclude", &sessions.excluded},
      {"image", &selection.applications},
      {"lib-image", &selection.libraries},
      {"image-exclude", &selection.excluded_images},
      {"event", &selection.events},
      {"cgroup", &selection.cgroups},
      {"host", &selection.hosts},
      {"process", &selection.processes},
      {"thread", &selection.threads},
      {"exclude-thread", &selection.excluded_threads},
      {"thread-exclude", &selection.excluded_threads}};
  const auto list =
      std::ranges::find_if(lists, [&](const auto& entry) { return entry.first == tag; });
  if (list != lists.end()) {
    append(*list->second, split_list(value));
  } else if (tag == "label") {
    if (value.find('=') == std::string::npos)
      throw UsageError("{} takes KEY=VALUE, such as release=1.4, not '{}'", as_typed, value);
    selection.labels.push_back(value);
  } else if (tag == "archive") {
    sessions.archive = value;
  } else if (tag == "since" || tag == "until") {
    (tag == "since" ? selection.time.since : selection.time.until) = Moment::parse(value, as_typed);
  } else if (tag == "cause" || tag == "exclude-cause") {
    for (const std::string& word : split_list(value))
      (tag == "cause" ? selection.causes : selection.excluded_causes)
          .push_back(parse_cause(word, as_typed));
  } else if (tag == "cpu") {
    append(selection.cpus, parse_cpu_list(value, as_typed));
  } else if (tag == "tgid" || tag == "pid") {
    add_numbers(selection.pids, value, as_typed);
  } else if (tag == "tid") {
    add_numbers(selection.tids, value, as_typed);
  } else if (tag == "unit-mask") {
    for (const std::string& mask : split_list(value))
      selection.unit_masks.push_back(lower_case(mask));
  } else if (tag == "count") {
    add_numbers(selection.periods, value, as_typed);
  } else {
    return false;
  }
  if (trim(value).empty()) throw UsageError("{} needs a value", as_typed);
  return true;
}

}  // namespace

bool is_selecting_tag(const std::string& word) {
  const std::size_t colon = word.find(':');
  if (colon == std::string::npos) return false;
  Selection selection;
  SessionChoice sessions;
  return apply_specification(lower_case(word.substr(0, colon)), word.substr(0, colon + 1),
                             word.substr(colon + 1), selection, sessions) &&
         sessions.names.empty() && !sessions.archive;
}

void read_privilege_levels(const Arguments& arguments, Selection& selection) {
  selection.kernel = arguments.has("kernel") || !arguments.has("user");
  selection.user = arguments.has("user") || !arguments.has("kernel");
}

void read_specifications(const Arguments& arguments, const std::vector<std::string>& words,
                         Selection& selection, SessionChoice& sessions) {
  // Options first, so that one side of a comparison can have a time of its own.
  for (const auto& [name, value, position] : arguments.options()) {
    if (name == "image") {
      append(selection.images, split_list(value));
    } else {
      apply_specification(name, "--" + std::string(name), value, selection, sessions);
    }
  }
  for (const std::string& word : words) {
    const std::size_t colon = word.find(':');
    if (colon != std::string::npos &&
        apply_specification(lower_case(word.substr(0, colon)), word.substr(0, colon + 1),
                            word.substr(colon + 1), selection, sessions)) {
      continue;
    }
    const std::vector<std::string> tags{"session", "archive", "image",  "lib-image",
                                        "event",   "cgroup",  "thread", "process",
                                        "since",   "until",   "label"};
    const auto near = nearest_words(word.substr(0, colon), tags);
    if (colon != std::string::npos && !near.empty() && !open_regular(word)) {
      throw UsageError("unknown tag in '{}'; did you mean {}:?", word, near.front());
    }
    if (word.ends_with(".db") && !open_regular(word) && word.find('/') == std::string::npos) {
      sessions.names.push_back(word.substr(0, word.size() - 3));
    } else if (word.ends_with(".db")) {
      sessions.names.push_back(word.starts_with('/') ? word : "./" + word);
    } else {
      selection.images.push_back(word);
    }
  }
  read_privilege_levels(arguments, selection);
}

}  // namespace opsample
