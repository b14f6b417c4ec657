#include "libsample/profile/call_paths.h"

#include <regex.h>

#include <algorithm>
#include <array>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/symbols/demangle.h"

namespace opsample {
namespace {

// POSIX's matcher, since std::regex overflows the stack on long C++ names.
class FrameMatcher {
 public:
  FrameMatcher(const std::vector<std::string>& patterns, std::string_view option) {
    const std::string pattern = join(patterns, "|");
    if (const int failure = ::regcomp(&regex_, pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
      std::array<char, 128> why{};
      ::regerror(failure, &regex_, why.data(), why.size());
      throw UsageError(
          "{} takes a regular expression, and '{}' is none ({}); put \\ before ( [ * and +", option,
          pattern, why.data());
    }
  }
  FrameMatcher(const FrameMatcher&) = delete;
  FrameMatcher& operator=(const FrameMatcher&) = delete;
  ~FrameMatcher() { ::regfree(&regex_); }

  bool matches(const Frame& frame) {
    const Function& function = *frame.function;
    const auto [verdict, is_new] = verdicts_.try_emplace(&function);
    if (is_new)
      verdict->second = has(function.name) || has(std::string(function.declared.file)) ||
                        has(function.image->row.path);
    return verdict->second;
  }

 private:
  bool has(const std::string& text) const {
    return !text.empty() && ::regexec(&regex_, text.c_str(), 0, nullptr, 0) == 0;
  }

  regex_t regex_{};
  absl::flat_hash_map<const Function*, bool> verdicts_;
};

void keep_if_matched(Profile& profile, const std::vector<std::string>& patterns,
                     std::string_view option, bool wanted) {
  if (patterns.empty()) return;
  FrameMatcher matcher(patterns, option);
  std::erase_if(profile.entries, [&](const Entry& entry) {
    bool is_matched = false;
    for_each_frame(entry, [&](const Frame& frame, const Site&) {
      is_matched = is_matched || matcher.matches(frame);
    });
    return is_matched != wanted;
  });
}

// Callers come after their parents, so one pass in order rebuilds the whole tree.
void hide_frames(Profile& profile, const std::vector<std::string>& patterns) {
  FrameMatcher matcher(patterns, "--hide");
  for (CodeImage& image : profile.images) {
    for (Site& site : image.sites)
      std::erase_if(site.frames, [&](const Frame& frame) { return matcher.matches(frame); });
  }
  const auto is_hidden = [](const Caller* caller) {
    return caller != nullptr && caller->site != nullptr && caller->site->frames.empty();
  };
  for (Caller& caller : profile.callers) {
    if (is_hidden(caller.parent)) caller.parent = caller.parent->parent;
  }
  for (Entry& entry : profile.entries) {
    if (is_hidden(entry.callers)) entry.callers = entry.callers->parent;
    if (entry.site->frames.empty() && entry.callers != nullptr &&
        entry.callers->parent != nullptr) {
      entry.site = entry.callers->site;
      entry.callers = entry.callers->parent;
    }
  }
  std::erase_if(profile.entries, [](const Entry& entry) { return entry.site->frames.empty(); });
}

// The callers that are left for `site` once the way back to its function's first call is cut out.
const Caller* without_cycle(const Site& site, const Caller* callers) {
  if (site.frames.empty()) return callers;  // no selected sample passes through it
  for (const Caller* caller = callers; caller != nullptr && caller->parent != nullptr;
       caller = caller->parent) {
    if (!caller->site->frames.empty() && &caller->site->function() == &site.function())
      return caller->parent;
  }
  return callers;
}

void fold_recursion(Profile& profile) {
  for (Caller& caller : profile.callers) {
    if (caller.parent != nullptr) caller.parent = without_cycle(*caller.site, caller.parent);
  }
  for (Entry& entry : profile.entries) entry.callers = without_cycle(*entry.site, entry.callers);
}

void fold_templates(CodeImage& image) {
  absl::flat_hash_map<std::pair<std::string, bool>, const Function*> first_instances;
  absl::flat_hash_map<const Function*, const Function*> replacements;
  for (Function& function : image.functions) {
    std::string folded = without_template_arguments(function.name);
    if (folded == function.name) continue;
    function.name = folded;
    replacements[&function] =
        first_instances.try_emplace({std::move(folded), function.is_inlined}, &function)
            .first->second;
  }
  for (Site& site : image.sites) {
    for (Frame& frame : site.frames) {
      if (const auto found = replacements.find(frame.function); found != replacements.end())
        frame.function = found->second;
    }
  }
}

}  // namespace

void keep_focused(Profile& profile, const PathEdits& edits) {
  keep_if_matched(profile, edits.focus, "--focus", true);
  keep_if_matched(profile, edits.ignore, "--ignore", false);
}

void edit_paths(Profile& profile, const PathEdits& edits) {
  if (!edits.hide.empty()) hide_frames(profile, edits.hide);
  if (edits.fold_templates) std::ranges::for_each(profile.images, fold_templates);
  if (edits.fold_recursion) fold_recursion(profile);
}

}  // namespace opsample
