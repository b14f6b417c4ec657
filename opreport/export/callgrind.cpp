// The format of callgrind_annotate and KCachegrind.

#include <algorithm>
#include <cctype>
#include <map>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/profile/call_paths.h"
#include "libsample/render/labels.h"
#include "libsample/render/whole_counts.h"
#include "opreport/call_reports.h"

namespace opsample {
namespace {

// "(3) name" the first time and "(3)" after, which also keeps a name that starts with "(" whole.
class NameTable {
 public:
  std::string refer_to(const std::string& name) {
    const auto [known, is_new] = ids_.try_emplace(name, ids_.size() + 1);
    return is_new ? fmt::format("({}) {}", known->second, name)
                  : fmt::format("({})", known->second);
  }

 private:
  absl::flat_hash_map<std::string, std::size_t> ids_;
};

struct FunctionCosts {
  const Function* function;
  // By line, and by the number of the function that is called there; 0 for its own cost.
  std::map<std::pair<SourceLine, std::size_t>, Costs> lines{};
  const Entry* last_entered = nullptr;
};

// The entries, with their samples shared out by weight. Those of a function take their turns
// together, so that its own cost is off by less than one.
std::vector<Entry> by_weight(const Profile& profile) {
  std::vector<Entry> entries = profile.entries;
  absl::flat_hash_map<const Function*, std::size_t> turns;
  std::vector<std::pair<std::size_t, Entry*>> order;
  for (Entry& entry : entries) {
    if (profile.columns[entry.column].shows_weight()) continue;
    order.emplace_back(
        turns.try_emplace(entry.site->frames.front().function, turns.size()).first->second, &entry);
  }
  std::ranges::sort(order);
  const Costs total = profile.total();
  std::vector<WholeCounts> counts;
  for (std::size_t i = 0; i < total.size(); ++i) counts.emplace_back(profile.columns[i], total[i]);
  for (const auto& [turn, entry] : order)
    entry->cost.samples = counts[entry->column].next(entry->cost);
  return entries;
}

std::vector<FunctionCosts> collect(const Profile& profile) {
  std::vector<FunctionCosts> functions;
  absl::flat_hash_map<const Function*, std::size_t> numbers;
  std::vector<std::pair<std::size_t, SourceLine>> stack;
  for (const Entry& entry : by_weight(profile)) {
    stack.clear();
    for_each_frame(entry, [&](const Frame& frame, const Site&) {
      const auto [known, is_new] = numbers.try_emplace(frame.function, functions.size() + 1);
      if (is_new) functions.push_back({frame.function});
      stack.emplace_back(known->second, frame.position);
    });
    // Readers sum the calls into a function, so of a recursion only the outermost carries the cost.
    functions[stack.back().first - 1].last_entered = &entry;
    for (std::size_t i = stack.size(); i-- > 0;) {
      const std::size_t callee = i == 0 ? 0 : stack[i - 1].first;
      Costs& costs = functions[stack[i].first - 1].lines[{stack[i].second, callee}];
      costs.resize(profile.columns.size());
      if (callee == 0 || std::exchange(functions[callee - 1].last_entered, &entry) != &entry)
        costs[entry.column] += entry.cost;
    }
  }
  return functions;
}

std::string samples_text(const Profile& profile, const Costs& costs) {
  std::string text;
  for (std::size_t i = 0; i < costs.size(); ++i)
    text += fmt::format(" {}", profile.columns[i].shows_time         ? whole_microseconds(costs[i])
                               : profile.columns[i].row.is_of_heap() ? costs[i].weight
                                                                     : costs[i].samples);
  return text;
}

// Readers tell functions apart by file and name, so where no file is known the image stands in.
std::string file_of(SourceLine line, const Function& function) {
  if (!line.file.empty()) return printable(line.file);
  return function.declared.file.empty() ? "[" + image_label(*function.image, false) + "]"
                                        : printable(function.declared.file);
}

}  // namespace

std::string callgrind_profile(const Profile& profile) {
  std::string text = fmt::format(
      "# callgrind format\nversion: 1\ncreator: opsample\ncmd: {}\npositions: line\nevents:",
      printable(profile.runs.front().target));
  for (const Column& event : profile.columns) {
    std::string name = event.row.name;
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    text += " " + name;
  }
  text += fmt::format("\nsummary:{}\n", samples_text(profile, profile.total()));

  NameTable images;
  NameTable files;
  NameTable names;
  const auto place = [&](const Function& function, const char* image_key, const char* file_key,
                         const char* name_key) {
    text += fmt::format("{}={}\n", image_key, images.refer_to(image_label(*function.image, true)));
    if (file_key != nullptr)
      text += fmt::format("{}={}\n", file_key, files.refer_to(file_of({}, function)));
    text += fmt::format("{}={}\n", name_key, names.refer_to(frame_label(function)));
  };
  const std::vector<FunctionCosts> functions = collect(profile);
  for (const FunctionCosts& costs : functions) {
    const Function& function = *costs.function;
    text += "\n";
    place(function, "ob", "fl", "fn");
    std::string file = file_of({}, function);
    for (const auto& [key, cost] : costs.lines) {
      const auto& [line, callee] = key;
      if (std::string here = file_of(line, function); here != file)
        text += fmt::format("fi={}\n", files.refer_to(file = std::move(here)));
      if (callee != 0) {
        text += fmt::format("{} 0\n",
                            line.line);  // callgrind_annotate trips over a file with calls alone
        const Function& called = *functions[callee - 1].function;
        // callgrind_annotate shortens the current file's path, and not a named one's.
        place(called, "cob", file_of({}, called) == file ? nullptr : "cfi", "cfn");
        text += fmt::format("calls=1 {}\n", called.declared.line);  // sampling can't count calls
      }
      text += fmt::format("{}{}\n", line.line, samples_text(profile, cost));
    }
  }
  return text;
}

}  // namespace opsample
