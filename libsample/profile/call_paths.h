#pragma once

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
    std::vector<const Caller*> unseen;
    Node node = top;
    for (; callers != nullptr; callers = callers->parent) {
      if (const auto known = ends_.find({top, callers}); known != ends_.end()) {
        node = known->second;
        break;
      }
      unseen.push_back(callers);
    }
    for (auto caller = unseen.rbegin(); caller != unseen.rend(); ++caller) {
      if ((*caller)->site != nullptr) node = enter(node, *(*caller)->site);
      ends_[{top, *caller}] = node;
    }
    return node;
  }

 private:
  absl::flat_hash_map<std::pair<Node, const Caller*>, Node> ends_;
};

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
