#include "libsample/compare/match_code.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "libsample/base/text.h"
#include "libsample/compare/match_images.h"

namespace opsample {
namespace {

// Pairs up the functions of images that are builds of the same program. Within one build they are
// matched by address. Across builds they are matched by name, and also by source file where a name
// is not unique. The first function with each key stands for the others.
class FunctionMatcher {
 public:
  explicit FunctionMatcher(const ImageGroup& group)
      : is_one_build_(std::ranges::all_of(group, [&](const CodeImage* image) {
          return image->functions.empty() || is_same_build(*image, *group.front());
        })) {
    for (const CodeImage* image : group) {
      absl::flat_hash_set<std::pair<std::string_view, bool>> seen;
      for (const Function& function : image->functions) {
        note_full_name(function);
        if (!seen.insert({function.name, function.is_inlined}).second)
          shared_names_.insert(function.name);
      }
    }
    for (CodeImage* image : group) {
      for (Function& function : image->functions)
        twins_[&function] = first_.try_emplace(key_of(function), &function).first->second;
    }
    // Addresses mean nothing in another build, so what has no name can only be compared as a whole.
    for (auto& [key, function] : first_) {
      if (function->name.empty() && !is_one_build_) function->address.reset();
    }
  }

  const Function* twin_of(const Function& function) const { return twins_.at(&function); }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::uint64_t>;

  Key key_of(const Function& function) const {
    if (is_one_build_) {
      if (function.address || !function.is_inlined)
        return {function.name, "", raw(function.address.value_or(ElfAddress{}))};
      return {function.name, function.declared.file, ~std::uint64_t{function.declared.line}};
    }
    if (function.name.empty()) return {};
    // A function that one build inlines is still the one that the other calls.
    const std::string_view name =
        function.is_inlined ? full_name_of(function) : std::string_view(function.name);
    if (!shared_names_.contains(name)) return {name, "", 0};
    return {name, base_name(function.declared.is_known() ? function.declared.file : function.unit),
            0};
  }

  // Debug information calls an inlined static function "f", where the symbol is "ns::f(int)".
  std::string_view full_name_of(const Function& inlined) const {
    const auto found = full_names_.find({inlined.name, base_name(inlined.declared.file)});
    return found == full_names_.end() || found->second.empty() ? std::string_view(inlined.name)
                                                               : found->second;
  }

  void note_full_name(const Function& function) {
    const std::string_view name = function.name;
    const std::size_t parameters = name.rfind('(');
    if (function.is_inlined || parameters == std::string_view::npos) return;
    const std::size_t start = name.find_last_of(": ", parameters) + 1;
    const auto known =
        full_names_
            .try_emplace(
                {name.substr(start, parameters - start), base_name(function.declared.file)}, name)
            .first;
    if (known->second != name) known->second = "";  // overloads
  }

  bool is_one_build_;
  absl::flat_hash_set<std::string_view> shared_names_;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, std::string_view> full_names_;
  absl::flat_hash_map<Key, Function*> first_;
  absl::flat_hash_map<const Function*, const Function*> twins_;
};

// The lines at which each function inlines each other one.
using InlinedCalls =
    absl::flat_hash_map<std::pair<const Function*, const Function*>, std::set<std::uint32_t>>;

InlinedCalls inlined_calls(const CodeImage& image) {
  InlinedCalls calls;
  for (const Site& site : image.sites) {
    for (std::size_t caller = 1; caller < site.frames.size(); ++caller)
      calls[{site.frames[caller].function, site.frames[caller - 1].function}].insert(
          site.frames[caller].position.line);
  }
  return calls;
}

void add_anchors(const CodeImage& image, const InlinedCalls& now, const FunctionMatcher& functions,
                 LineMatcher& lines) {
  for (const auto& [call, before] : inlined_calls(image)) {
    const auto after = now.find({functions.twin_of(*call.first), functions.twin_of(*call.second)});
    if (after != now.end() && before.size() == 1 && after->second.size() == 1)
      lines.add_anchor(*call.first, *before.begin(), *after->second.begin());
  }
}

void match_group(const ImageGroup& group, LineMatcher& lines) {
  CodeImage& first = *group.front();
  const FunctionMatcher functions(group);
  lines.aim_at(first);
  for (CodeImage* image : group) {
    const bool is_rebuilt = !is_same_build(*image, first);
    if (is_rebuilt && !image->functions.empty())
      add_anchors(*image, inlined_calls(first), functions, lines);
    for (Site& site : image->sites) {
      for (Frame& frame : site.frames) {
        const Function* twin = functions.twin_of(*frame.function);
        if (is_rebuilt)
          frame.position =
              lines.match(frame.position, *frame.function, twin->image == &first ? twin : nullptr);
        frame.function = twin;
      }
      site.image = &first;
      if (is_rebuilt) site.address.reset();
    }
  }
  for (CodeImage* image : group) {
    for (Function& function : image->functions) {
      if (!is_same_build(*image, first) && functions.twin_of(function) == &function)
        function.declared = lines.match(function.declared, function, nullptr);
      function.image = &first;
    }
  }
  first.build_mark.clear();
}

// The kernel names processes and threads after their program, so `prog-old` must become `prog-new`.
void move_to_application(Task& task, const CodeImage& application) {
  constexpr std::size_t kLongestTaskName = 15;
  const auto task_name = [](const CodeImage& image) {
    return base_name(image.row.path).substr(0, kLongestTaskName);
  };
  for (std::string* name : {&task.process_name, &task.thread_name}) {
    if (*name == task_name(*task.application)) *name = task_name(application);
  }
  task.application = &application;
}

}  // namespace

void match_code(Profile& old_side, Profile& new_side, LineMatcher& lines) {
  absl::flat_hash_map<const CodeImage*, const CodeImage*> firsts;
  for (const ImageGroup& group : match_images(old_side, new_side)) {
    match_group(group, lines);
    for (const CodeImage* image : group) firsts[image] = group.front();
  }
  for (Profile* side : {&old_side, &new_side}) {
    for (Task& task : side->tasks) move_to_application(task, *firsts.at(task.application));
  }
}

}  // namespace opsample
