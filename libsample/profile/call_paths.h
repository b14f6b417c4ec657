#pragma once

#include <functional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/profile.h"

namespace opsample {

// Calls `visit` with each frame of the entry's stack, inlined ones too, the innermost first.
template <class Visit>
void for_each_frame(const Entry& entry, Visit visit) {
  for (const Frame& frame : entry.site->frames) visit(frame, *entry.site);
  for (const Caller* caller = entry.callers; caller != nullptr; caller = caller->parent) {
    if (caller->site == nullptr) continue;
    for (const Frame& frame : caller->site->frames) visit(frame, *caller->site);
  }
}

// Finds the node of some tree at the end of a chain of callers, below `top`. Each chain is walked
// once, however many entries share it.
template <class Node>
class CallerNodes {
 public:
  // `enter` takes a node and a site, and gives the node below for that site.
  template <class Enter>
  Node descend(Node top, const Caller* callers, Enter enter) {
    Node node = top;
    for (; callers != nullptr; callers = callers->parent) {
      if (const Node* known = find(top, callers)) {
        node = *known;
        break;
      }
      unseen_.push_back(callers);
    }
    for (; !unseen_.empty(); unseen_.pop_back()) {
      const Caller* caller = unseen_.back();
      if (caller->site != nullptr) node = enter(node, *caller->site);
      remember(top, caller, node);
    }
    return node;
  }

 private:
  struct Slot {
    const Caller* caller = nullptr;
    Node top{};
    Node end{};
  };

  const Node* find(Node top, const Caller* caller) const {
    if (caller->index >= slots_.size() || slots_[caller->index].caller == nullptr) return nullptr;
    const Slot& slot = slots_[caller->index];
    if (slot.caller == caller && slot.top == top) return &slot.end;
    const auto found = others_.find({top, caller});
    return found == others_.end() ? nullptr : &found->second;
  }

  void remember(Node top, const Caller* caller, Node end) {
    if (caller->index >= slots_.size()) slots_.resize(caller->index + 1);
    if (slots_[caller->index].caller == nullptr) {
      slots_[caller->index] = {caller, top, end};
    } else {
      others_[{top, caller}] = end;
    }
  }

  std::vector<Slot> slots_;  // by the callers' indices; most are met below one top only
  absl::flat_hash_map<std::pair<Node, const Caller*>, Node> others_;
  std::vector<const Caller*> unseen_;
};

// Calls `visit` with each site that the entries' stacks have, perhaps more than once.
template <class Visit>
void for_each_used_site(const Profile& profile, Visit visit) {
  CallerNodes<char> walked;
  for (const Entry& entry : profile.entries) {
    visit(*entry.site);
    walked.descend(0, entry.callers, [&](char node, const Site& site) {
      visit(site);
      return node;
    });
  }
}

// A named site for the samples that have none of the frames that are shown.
const Site* add_stand_in(Profile& profile, std::string_view name, std::string_view why_no_lines);

// Takes frames out of every stack. A leaf's cost goes to its caller, and an entry that has no
// frame left keeps a site without frames.
void remove_frames(Profile& profile, const std::function<bool(const Frame&)>& is_removed);

// The columns and entries, with stacks of their own that can be edited. Their functions and tasks
// are still the original's.
Profile with_own_stacks(const Profile& profile);

// Changes to every stack of a named profile. Patterns are extended regular expressions, searched
// for in functions' names, source paths and image paths.
struct PathEdits {
  std::vector<std::string> focus;   // keep only the samples with such a frame
  std::vector<std::string> ignore;  // drop those
  std::vector<std::string> hide;    // take such frames out; a leaf's cost goes to its caller
  bool fold_recursion = false;      // a function that is entered again continues its first call
  bool fold_templates = false;      // a template's instances are one function

  bool needs_stacks() const {
    return !focus.empty() || !ignore.empty() || !hide.empty() || fold_recursion;
  }
};

// The first applies `focus` and `ignore`, and the second the rest.
void keep_focused(Profile& profile, const PathEdits& edits);
void edit_paths(Profile& profile, const PathEdits& edits);

}  // namespace opsample
