#include "libsample/profile/call_paths.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/frame_matcher.h"
#include "libsample/symbols/demangle.h"

namespace opsample {
namespace {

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

void hide_frames(Profile& profile, const std::vector<std::string>& patterns) {
  FrameMatcher matcher(patterns, "--hide");
  remove_frames(profile, [&](const Frame& frame) { return matcher.matches(frame); });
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

const Site* add_stand_in(Profile& profile, std::string_view name, std::string_view why_no_lines) {
  CodeImage& image = profile.images.emplace_back(CodeImage{{.path = std::string(name)}});
  image.why_no_lines = why_no_lines;
  const Function& function = image.functions.emplace_back(Function{&image, image.row.path});
  return &image.sites.emplace_back(
      Site{.image = &image,
           .saved_name = &image.saved_names.emplace_back(SymbolRow{.name = image.row.path}),
           .frames = {{&function}}});
}

// Callers come after their parents, so one pass in order rebuilds the whole tree.
void remove_frames(Profile& profile, const std::function<bool(const Frame&)>& is_removed) {
  for (CodeImage& image : profile.images) {
    for (Site& site : image.sites) std::erase_if(site.frames, is_removed);
  }
  const auto is_empty = [](const Caller* caller) {
    return caller != nullptr && caller->site != nullptr && caller->site->frames.empty();
  };
  for (Caller& caller : profile.callers) {
    if (is_empty(caller.parent)) caller.parent = caller.parent->parent;
  }
  for (Entry& entry : profile.entries) {
    if (is_empty(entry.callers)) entry.callers = entry.callers->parent;
    if (entry.site->frames.empty() && entry.callers != nullptr &&
        entry.callers->parent != nullptr) {
      entry.site = entry.callers->site;
      entry.callers = entry.callers->parent;
    }
  }
}

Profile with_own_stacks(const Profile& profile) {
  Profile copy;
  copy.columns = profile.columns;
  copy.entries = profile.entries;
  std::deque<Site>& sites = copy.images.emplace_back().sites;
  absl::flat_hash_map<const Site*, const Site*> site_copies{{nullptr, nullptr}};
  const auto copy_of = [&](const Site* site) {
    const auto [known, is_new] = site_copies.try_emplace(site);
    if (is_new) known->second = &sites.emplace_back(*site);
    return known->second;
  };
  absl::flat_hash_map<const Caller*, const Caller*> caller_copies{{nullptr, nullptr}};
  std::vector<const Caller*> uncopied;
  for (Entry& entry : copy.entries) {
    for (const Caller* next = entry.callers; !caller_copies.contains(next); next = next->parent)
      uncopied.push_back(next);
    for (; !uncopied.empty(); uncopied.pop_back()) {
      const Caller& caller = *uncopied.back();
      const Caller made{caller_copies.at(caller.parent), copy_of(caller.site), caller.ending,
                        static_cast<std::uint32_t>(copy.callers.size())};
      caller_copies[&caller] = &copy.callers.emplace_back(made);
    }
    entry.site = copy_of(entry.site);
    entry.callers = caller_copies.at(entry.callers);
  }
  return copy;
}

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
