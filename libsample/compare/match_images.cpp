#include "libsample/compare/match_images.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "libsample/base/text.h"

namespace opsample {
namespace {

// What is left of a name once the version, or the pid of generated code, is taken off.
std::string stem_of(const ImageRow& row) {
  if (row.kind == ImageKind::kAnonymous && row.path.starts_with("anon (")) return "anon";
  const std::string_view name = base_name(row.path);
  const std::size_t version = name.find(".so.");
  return std::string(name.substr(0, version == std::string_view::npos ? version : version + 3));
}

// The stems that several files have within one run, where they are different programs.
void add_shared_stems(const Profile& side, std::set<std::string>& shared) {
  absl::flat_hash_set<std::pair<std::uint32_t, const CodeImage*>> used;
  for (const Entry& entry : side.entries) {
    used.insert({entry.run, entry.site->image});
    used.insert({entry.run, entry.task->application});
  }
  std::map<std::pair<std::uint32_t, std::string>, const CodeImage*> seen;
  for (const auto& [run, image] : used) {
    const std::string stem = stem_of(image->row);
    const CodeImage* first = seen.try_emplace({run, stem}, image).first->second;
    if (image->row.kind == ImageKind::kElf && first->row.path != image->row.path &&
        !is_same_build(*first, *image))
      shared.insert(stem);
  }
}

// Many scripts have one base name, such as __init__.py, and the sides may have run in different
// folders. So a script goes by the shortest end of its path that no other on either side has.
class ScriptNames {
 public:
  ScriptNames(const Profile& old_side, const Profile& new_side) {
    for (const Profile* side : {&old_side, &new_side}) {
      absl::flat_hash_set<std::string_view> seen;
      for (const CodeImage& image : side->images) {
        if (!is_script(image)) continue;
        for (const std::string_view end : ends_of(image.row.path)) {
          if (!seen.insert(end).second) shared_.insert(end);
        }
      }
    }
  }

  std::string name_of(const CodeImage& script) const {
    std::string_view name = script.row.path;
    for (const std::string_view end : ends_of(script.row.path)) {
      if (!shared_.contains(end)) name = end;
    }
    return "script " + std::string(name);
  }

 private:
  // The longest first.
  static std::vector<std::string_view> ends_of(std::string_view path) {
    std::vector<std::string_view> ends{path};
    for (auto at = path.find('/'); at != std::string_view::npos; at = path.find('/', at + 1))
      ends.push_back(path.substr(at + 1));
    return ends;
  }

  absl::flat_hash_set<std::string_view> shared_;
};

// The application with more than half of the side's samples.
const CodeImage* main_program(const Profile& side) {
  std::map<const CodeImage*, std::uint64_t> samples;
  std::uint64_t all = 0;
  for (const Entry& entry : side.entries) {
    samples[entry.task->application] += entry.cost.samples;
    all += entry.cost.samples;
  }
  const auto most =
      std::ranges::find_if(samples, [&](const auto& item) { return 2 * item.second > all; });
  return most == samples.end() ? nullptr : most->first;
}

bool was_the_command(const Profile& side, const CodeImage* program) {
  return program != nullptr && std::ranges::any_of(side.runs, [&](const RunRow& run) {
           return run.target.find(base_name(program->row.path)) != std::string::npos;
         });
}

}  // namespace

bool is_same_build(const CodeImage& a, const CodeImage& b) {
  const ImageIdentity& one = a.row.identity;
  const ImageIdentity& other = b.row.identity;
  return &a == &b || (!one.build_id.empty() && one.build_id == other.build_id) ||
         (!one.content_hash.empty() && one.content_hash == other.content_hash);
}

std::vector<ImageGroup> match_images(Profile& old_side, Profile& new_side) {
  std::set<std::string> shared_stems;
  add_shared_stems(old_side, shared_stems);
  add_shared_stems(new_side, shared_stems);
  const ScriptNames scripts(old_side, new_side);
  const auto name_of = [&](const CodeImage& image) {
    if (is_script(image)) return scripts.name_of(image);
    const std::string stem = stem_of(image.row);
    return shared_stems.contains(stem) ? image.row.path : stem;
  };
  const auto has_name_of = [&](const Profile& side, const CodeImage& image) {
    return std::ranges::any_of(
        side.images, [&](const CodeImage& own) { return name_of(own) == name_of(image); });
  };

  // `./slow` against `./fast`: two commands that each ran one program, and not the other's.
  std::map<std::string, std::string> renamed;
  const CodeImage* before = main_program(old_side);
  const CodeImage* after = main_program(new_side);
  if (was_the_command(old_side, before) && was_the_command(new_side, after) &&
      !has_name_of(new_side, *before) && !has_name_of(old_side, *after))
    renamed[name_of(*before)] = name_of(*after);

  std::vector<ImageGroup> groups;
  std::map<std::string, std::size_t> by_name;
  std::map<std::string, std::size_t> by_contents;
  for (Profile* side : {&new_side, &old_side}) {
    for (CodeImage& image : side->images) {
      std::string name = name_of(image);
      if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
      const std::string& hash = image.row.identity.content_hash;
      const auto moved = side == &old_side ? by_contents.find(hash) : by_contents.end();
      const std::size_t group =
          by_name.try_emplace(name, moved != by_contents.end() ? moved->second : groups.size())
              .first->second;
      if (side == &new_side && !hash.empty()) by_contents.try_emplace(hash, group);
      groups.resize(std::max(groups.size(), group + 1));
      groups[group].push_back(&image);
    }
  }
  // A session also lists builds that ran outside the selected time.
  for (ImageGroup& group : groups) {
    std::ranges::stable_partition(group,
                                  [](const CodeImage* image) { return !image->functions.empty(); });
  }
  return groups;
}

}  // namespace opsample
