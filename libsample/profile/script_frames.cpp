#include "libsample/profile/script_frames.h"

#include <algorithm>

namespace opsample {
namespace {

bool is_in_script(const Site& site) { return site.code != nullptr && site.code->is_script(); }

// The line that happens to set off a collection is not what makes it slow.
bool collects_garbage(const Function& function) {
  return function.name == "gc_collect_main" || function.name == "_PyGC_Collect" ||
         function.name.starts_with("v8::internal::Heap::CollectGarbage(");
}

bool is_plumbing(const Site& site) {
  // Generated code without a name may well be the script's.
  if (site.code != nullptr) return !site.code->is_script() && !site.code->row.name.empty();
  return site.image->role == CodeImage::Role::kRuntime && !collects_garbage(site.function());
}

// Makes, beside each stack that has a script's frame, the one that is shown for it.
class StackRewriter {
 public:
  explicit StackRewriter(Profile& profile) : profile_(profile) {}

  void rewrite(Entry& entry) {
    const Caller* root = root_of(entry.callers);
    const Caller* shown = walked_.descend(
        root, entry.callers,
        [&](const Caller* above, const Site& site) { return below(above, root, site); });
    if (is_shown(*entry.site, shown != root)) {
      entry.callers = shown;
    } else if (shown != root) {
      entry.site = shown->site;
      entry.callers = shown->parent;
    } else if (profile_.frames == ShownFrames::kScript) {
      if (no_script_ == nullptr)
        no_script_ = add_stand_in(
            profile_, kNoScript,
            "no frame of the stack is in a script; --frames=mixed shows the native ones");
      entry.site = no_script_;
      entry.callers = root;
    }
  }

 private:
  bool is_shown(const Site& site, bool is_called_by_script) const {
    return is_in_script(site) ||
           (is_called_by_script && profile_.frames == ShownFrames::kMixed && !is_plumbing(site));
  }

  const Caller* below(const Caller* above, const Caller* root, const Site& site) {
    if (!is_shown(site, above != root)) return above;
    const Caller*& made = made_[{above, &site}];
    if (made == nullptr) {
      made = &profile_.callers.emplace_back(
          Caller{above, &site, above->ending, static_cast<std::uint32_t>(profile_.callers.size())});
    }
    return made;
  }

  const Caller* root_of(const Caller* callers) {
    for (std::size_t next = roots_.size(); callers != nullptr && next <= callers->index; ++next) {
      const Caller& caller = profile_.callers[next];
      roots_.push_back(caller.parent == nullptr ? &caller : roots_[caller.parent->index]);
    }
    return callers == nullptr ? nullptr : roots_[callers->index];
  }

  Profile& profile_;
  std::vector<const Caller*> roots_;  // by the callers' indices
  CallerNodes<const Caller*> walked_;
  absl::flat_hash_map<std::pair<const Caller*, const Site*>, const Caller*> made_;
  const Site* no_script_ = nullptr;
};

// They were loaded only to select by. A damaged session may have one as its sampled frame.
void remove_bytecode(Profile& profile) {
  const auto skip = [](const Caller*& callers) {
    if (callers != nullptr && callers->site != nullptr && callers->site->code != nullptr &&
        callers->site->code->is_bytecode())
      callers = callers->parent;
  };
  for (Caller& caller : profile.callers) skip(caller.parent);
  for (Entry& entry : profile.entries) skip(entry.callers);
}

}  // namespace

void keep_shown_frames(Profile& profile) {
  if (profile.frames == ShownFrames::kNative) return remove_bytecode(profile);
  StackRewriter rewriter(profile);
  for (Entry& entry : profile.entries) rewriter.rewrite(entry);
}

ScriptFinder::ScriptFinder(const std::set<const CodeImage*>& images, Where where) : where_(where) {
  for (const CodeImage* image : images) {
    if (is_script(*image)) files_.insert(image->row.path);
  }
}

bool ScriptFinder::finds(const Entry& entry) {
  if (files_.empty()) return false;
  const auto enter = [this](bool was_found, const Site& site) { return after(was_found, site); };
  return after(walked_.descend(false, entry.callers, enter), *entry.site);
}

bool ScriptFinder::after(bool was_found, const Site& site) {
  if (!is_in_script(site) || (was_found && where_ == Where::kAnywhere)) return was_found;
  const auto [verdict, is_new] = verdicts_.try_emplace(&site);
  if (is_new) {
    verdict->second =
        files_.contains(site.image->row.path) ||
        std::ranges::any_of(site.code->chain_at(site.offset), [&](const SourceFrame& frame) {
          return files_.contains(frame.declared.file) || files_.contains(frame.position.file);
        });
  }
  return verdict->second;
}

}  // namespace opsample
