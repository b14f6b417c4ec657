#pragma once

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/call_paths.h"
#include "libsample/profile/own_code.h"
#include "libsample/profile/profile.h"

namespace opsample {

// In each of these tables, index 0 stands for none; among the nodes it is the root.
using PageIndex = std::uint32_t;

// The function that stands for samples with none of the user's frames.
inline constexpr PageIndex kNoOwnCodeIndex = 1;

struct PageFile {
  std::string_view path;
  const CodeImage* image = nullptr;
};

struct PageLine {
  PageIndex file = 0;
  std::uint32_t number = 0;
};

// A frame. Only the innermost of a site's frames has the site, and so an instruction.
struct PagePlace {
  PageIndex function = 0;
  PageIndex line = 0;
  const Site* site = nullptr;
  PageIndex instruction = 0;
};

struct PageNode {
  PageIndex parent = 0;
  PageIndex place = 0;
  PageIndex destination = 0;  // of the samples that end here, from the user's own code
};

struct PageStack {
  PageIndex node = 0;
  std::uint32_t climb = 0;  // from there to where its own cost lies, which for a wait is a caller
  double importance = 0;    // the sum of its shares of the events
  const Site* own_site = nullptr;
};

// A profile's stacks as one tree of frames, small enough for a page.
class PageCalls {
 public:
  PageCalls(const Profile& profile, const OwnCode& own);

  const PageStack& stack_of(std::size_t entry) const { return stacks_[stack_of_entry_[entry]]; }
  const std::vector<PageStack>& stacks() const { return stacks_; }
  const std::vector<PageNode>& nodes() const { return nodes_; }
  std::vector<PagePlace>& places() { return places_; }
  const std::vector<PageLine>& lines() const { return lines_; }
  const std::vector<PageFile>& files() const { return files_; }
  const std::vector<const Function*>& functions() const { return functions_; }
  // An application at the top of the tree, the root, or a stand-in of the page's own.
  bool is_group(PageIndex function) const { return groups_.contains(functions_[function]); }
  const std::vector<std::string>& left_out() const { return left_out_; }
  const std::vector<std::string_view>& destinations() const { return destinations_; }
  const OwnCode& own() const { return own_; }
  bool has_applications() const { return has_applications_; }

  PageIndex application_index(const CodeImage& application);
  PageIndex function_index(const Function* function);
  PageIndex line_index(SourceLine line, const CodeImage* image);
  // The same, but 0 in place of a new one.
  PageIndex find_line(SourceLine line, const CodeImage& image) const;

 private:
  // Returns an entry for each of `stacks_`.
  std::vector<Entry> find_stacks(const Profile& profile);
  // Those of one name are told apart by `key`.
  PageIndex group_index(const std::string& name, std::string_view key);
  PageIndex pruned_stack(PageIndex top, const Entry& entry, const Site& leaf);
  PageIndex descend(PageIndex top, const Caller* callers);
  PageIndex descend(PageIndex node, const Site& site);
  PageIndex place_index(const PagePlace& place);
  PageIndex child(PageIndex parent, PageIndex place);

  const OwnCode& own_;
  bool has_applications_ = false;
  std::vector<PageIndex> stack_of_entry_;
  std::vector<PageStack> stacks_;
  std::vector<PageNode> nodes_{1};
  std::vector<PagePlace> places_{1};
  std::vector<PageLine> lines_{1};
  std::vector<PageFile> files_{1};
  std::vector<const Function*> functions_;
  std::vector<std::string_view> destinations_{""};
  std::vector<std::string> left_out_;

  std::map<std::string, Function> stand_ins_;
  std::set<const Function*> groups_;
  absl::flat_hash_map<const Function*, PageIndex> function_indices_;
  absl::flat_hash_map<std::array<std::string_view, 3>, PageIndex> file_indices_;
  absl::flat_hash_map<std::pair<PageIndex, std::uint32_t>, PageIndex> line_indices_;
  absl::flat_hash_map<std::tuple<PageIndex, PageIndex, const Site*>, PageIndex> place_indices_;
  absl::flat_hash_map<const Site*, std::vector<PageIndex>> site_places_;
  absl::flat_hash_map<std::pair<PageIndex, PageIndex>, PageIndex> node_indices_;
  absl::flat_hash_map<std::string_view, PageIndex> destination_indices_;
  CallerNodes<PageIndex> caller_nodes_;
};

// The index of `key` in a table, to which `row` is added if the key is new.
template <class Map, class Row>
PageIndex intern_row(Map& indices, const typename Map::key_type& key, std::vector<Row>& table,
                     const Row& row) {
  const auto [known, is_new] = indices.try_emplace(key, static_cast<PageIndex>(table.size()));
  if (is_new) table.push_back(row);
  return known->second;
}

}  // namespace opsample
