#include "libsample/profile/selection.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/events/generic_events.h"
#include "libsample/profile/runtimes.h"
#include "libsample/profile/script_frames.h"
#include "libsample/store/session_paths.h"
#include "libsample/symbols/demangle.h"

namespace opsample {
namespace {

using Images = std::vector<const CodeImage*>;

template <class T>
bool allows(const std::vector<T>& chosen, const T& value) {
  return chosen.empty() || std::ranges::count(chosen, value) > 0;
}

bool is_within_cgroup(const std::string& pattern, std::string_view cgroup) {
  std::string whole = pattern.starts_with('/') ? pattern : "*/" + pattern;
  if (whole.ends_with('/')) whole.pop_back();
  return glob_matches(whole, cgroup) || glob_matches(whole + "/*", cgroup);
}

bool names_task(const std::vector<std::string>& words, std::string_view name, int id) {
  constexpr std::size_t kLongestName = 15;  // the kernel cuts off the rest
  return std::ranges::any_of(words, [&](const std::string& word) {
    return word == name || glob_matches(word, name) || parse_integer<int>(word) == id ||
           (name.size() == kLongestName && word.starts_with(name));
  });
}

bool names_event(const std::string& word, const std::string& event) {
  if (glob_matches(lower_case(word), lower_case(event))) return true;
  const GenericEvent* generic = find_generic_event(word);
  return generic != nullptr && generic->name == event;
}

// "f" and "f<long>" both mean "long f[abi:cxx11]<long>(long)". A word with parameters is no
// pattern.
bool names_function(const std::string& word, const Function& function) {
  const std::string& name = function.name;
  if (name.empty()) return false;
  if (word == name || word == function.mangled) return true;
  if (word.find('(') == std::string::npos &&
      (glob_matches(word, name) ||
       (word.ends_with('*') && glob_matches(word, without_signature(name)))))
    return true;
  const std::string outline = without_template_arguments(name);
  const std::string& text = word.find('<') == std::string::npos ? outline : name;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    const std::string_view after = std::string_view(text).substr(at + word.size());
    const bool starts_name =
        at == 0 || (text[at - 1] == ' ' && text.rfind('(', at) == std::string::npos);
    if (starts_name &&
        (after.starts_with('(') || after.starts_with("<>(") || after.starts_with("[abi:")))
      return true;
  }
  return false;
}

template <class Test>
Images images_where(const Profile& profile, Test test) {
  Images found;
  for (const CodeImage& image : profile.images) {
    if (test(image.row)) found.push_back(&image);
  }
  return found;
}

Images match_file(Profile& profile, const std::string& path, bool any_build) {
  std::error_code failure;
  const std::string resolved =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, failure), failure);
  Images at_path = images_where(profile, [&](const ImageRow& image) {
    // A script has its path as it was typed.
    return image.path == resolved ||
           (image.kind == ImageKind::kCode && image.path.starts_with('/') &&
            base_name(image.path) == base_name(path) &&
            std::filesystem::weakly_canonical(image.path, failure) == resolved);
  });
  const Fd file = open_regular(path);
  if (!file || !is_elf(file)) return at_path;

  const std::string build_id = build_id_of(file);
  const std::string hash = build_id.empty() ? content_hash_of(file) : "";
  Images same = images_where(profile, [&](const ImageRow& image) {
    return build_id.empty() ? image.identity.content_hash == hash
                            : same_build_id(image.identity.build_id, build_id);
  });
  std::size_t other_builds = 0;
  for (const CodeImage* image : at_path) {
    if (std::ranges::count(same, image) > 0) continue;
    if (image->row.identity.is_known() && !any_build) {
      ++other_builds;
    } else if (any_build || !same.empty()) {
      same.push_back(image);  // it may be this build, and its rows say that they have no names
    }
  }
  if (other_builds > 0 && same.empty()) {
    profile.notices.push_back(
        fmt::format("{} has changed since it was sampled; this is the build that ran", path));
  } else if (other_builds > 0) {
    profile.notices.push_back(fmt::format("left out {} of {}; {} selects them all",
                                          counted(other_builds, "other build"), path,
                                          shell_word(fmt::format("*/{}", base_name(resolved)))));
  }
  return same.empty() ? at_path : same;
}

// The images that a word on the command line means: by identity, else by path or base name.
Images match_images(Profile& profile, const std::string& word, bool any_build) {
  Images found = match_file(profile, word, any_build);
  if (found.empty()) {
    found = images_where(profile, [&](const ImageRow& image) {
      // `ldd` shows libstdc++.so.6, and the kernel libstdc++.so.6.0.30.
      return path_matches(word, image.path) ||
             (word.find(".so") != std::string::npos && path_matches(word + ".*", image.path)) ||
             // Java knows a file only from its package on.
             (image.kind == ImageKind::kCode && word.ends_with("/" + image.path));
    });
  }
  // A pattern such as '/usr/lib/*' is about libraries, unless the report shows scripts.
  const auto is_a_script = [](const CodeImage* image) { return is_script(*image); };
  if (profile.frames == ShownFrames::kNative && !std::ranges::all_of(found, is_a_script))
    std::erase_if(found, is_a_script);
  if (!found.empty()) return found;
  if (word.find('/') == std::string::npos) {
    const auto program = find_program(word);
    return program ? match_file(profile, *program, any_build) : found;
  }
  // The file is not here: the session may come from another machine or a container.
  if (open_regular(word)) return found;
  return images_where(
      profile, [&](const ImageRow& image) { return base_name(image.path) == base_name(word); });
}

// Words that are often typed where an image belongs.
void reject_other_kinds(const Profile& profile, const std::string& word) {
  if (open_regular(word + "/" + session_file_name(kCurrentSession)))
    throw Error("{} is a session folder; give it as --session-dir={}", word, shell_word(word));
  for (const CodeImage& image : profile.images) {
    if (!image.session_folder.empty() && open_regular(image.session_folder + "/" + word + ".db"))
      throw Error("{} is a session; give it as session:{}", word, shell_word(word));
  }
  if (word.ends_with(".py") && !profile.languages.contains(Language::kPython))
    throw Error(
        "the session has no Python frames to find {} in; they are read by BPF, from CPython "
        "3.9 to 3.14, so record as root with -g",
        word);
  for (const char* ending : {".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".rs", ".go"}) {
    if (word.ends_with(ending))
      throw Error(
          "{} is a source file, not a program; select it with `opannotate -s --include-file={}`",
          word, shell_word(base_name(word)));
  }
}

[[noreturn]] void reject_image(const Profile& profile, const std::string& word) {
  reject_other_kinds(profile, word);
  std::vector<std::string> names;
  for (const CodeImage& image : profile.images) names.emplace_back(base_name(image.row.path));
  const auto near = nearest_words(base_name(word), names);
  throw Error(
      "{} has no samples in this session; {}`opreport` lists the images that do, and -i selects a "
      "function",
      word, near.empty() ? "" : fmt::format("did you mean {}? ", join(near, " or ")));
}

std::set<const CodeImage*> match_all(Profile& profile, const std::vector<std::string>& words,
                                     const Selection& selection, bool must_match) {
  std::set<const CodeImage*> images;
  for (const std::string& word : words) {
    const Images matched = match_images(profile, word, selection.any_build);
    if (matched.empty() && must_match) {
      profile.missing_images.push_back(word);
    }
    images.insert(matched.begin(), matched.end());
  }
  if (!selection.may_be_empty) tell_of_missing_images(profile, images.empty());
  return images;
}

}  // namespace

void tell_of_missing_images(Profile& profile, bool is_nothing_left) {
  for (const std::string& word : std::exchange(profile.missing_images, {})) {
    if (is_nothing_left) reject_image(profile, word);
    profile.notices.push_back(fmt::format("warning: {} has no samples in this session", word));
  }
}

bool Selection::selects(const EventRow& event) const {
  const auto is_named = [&](const std::string& word) { return names_event(word, event.name); };
  const std::string_view mask = unit_mask_of(event.name);
  const auto is_its_mask = [&](const std::string& word) {
    return word == mask || parse_unsigned(word) == parse_unsigned(mask).value_or(0);
  };
  return (events.empty() || std::ranges::any_of(events, is_named)) &&
         (unit_masks.empty() || std::ranges::any_of(unit_masks, is_its_mask)) &&
         allows(periods, event.period);
}

bool Selection::selects(const Origin& origin) const {
  std::map<std::string, bool> has_key;
  for (const std::string& word : labels) {
    has_key[word.substr(0, word.find('='))] |= std::ranges::any_of(
        origin.labels,
        [&](const std::string& label) { return word == label || glob_matches(word, label); });
  }
  const auto names_host = [&](const std::string& word) {
    return word == origin.host || glob_matches(lower_case(word), lower_case(origin.host));
  };
  return std::ranges::all_of(has_key, [](const auto& key) { return key.second; }) &&
         (hosts.empty() || std::ranges::any_of(hosts, names_host));
}

bool Selection::selects(const Task& task) const {
  const auto holds_task = [&](const std::string& pattern) {
    return is_within_cgroup(pattern, task.cgroup);
  };
  return allows(pids, task.pid) && allows(tids, task.tid) &&
         (processes.empty() || names_task(processes, task.process_name, raw(task.pid)) ||
          names_task(processes, base_name(task.application->row.path), raw(task.pid))) &&
         (threads.empty() || names_task(threads, task.thread_name, raw(task.tid))) &&
         !names_task(excluded_threads, task.thread_name, raw(task.tid)) &&
         (cgroups.empty() || std::ranges::any_of(cgroups, holds_task));
}

bool Selection::selects(Cpu cpu) const { return allows(cpus, cpu); }

bool Selection::selects(const Site& site) const {
  const auto is_named = [&](const std::string& word) {
    return names_function(word, site.function()) ||
           (by_inlined_function && names_function(word, *site.frames.front().function));
  };
  return (symbols.empty() || std::ranges::any_of(symbols, is_named)) &&
         std::ranges::none_of(excluded_symbols, is_named);
}

bool names_a_script(Profile& profile, const Selection& selection) {
  if (profile.languages.empty()) return false;
  const std::size_t notices = profile.notices.size();
  bool is_named = false;
  for (const auto* words : {&selection.images, &selection.applications, &selection.libraries,
                            &selection.excluded_images}) {
    for (const std::string& word : *words) {
      for (const CodeImage* image : match_images(profile, word, selection.any_build))
        is_named |= is_script(*image);
    }
  }
  profile.notices.resize(notices);  // select_images gives them
  return is_named;
}

void select_images(Profile& profile, const Selection& selection) {
  const auto either = match_all(profile, selection.images, selection, true);
  const auto applications = match_all(profile, selection.applications, selection, true);
  const auto libraries = match_all(profile, selection.libraries, selection, true);
  const auto excluded = match_all(profile, selection.excluded_images, selection, false);
  if (std::ranges::all_of(either, [](const CodeImage* image) { return is_script(*image); })) {
    for (const CodeImage* image : either) profile.named_scripts.insert(image->row.path);
  }
  using enum ScriptFinder::Where;
  ScriptFinder under_either(either, kAnywhere);
  ScriptFinder under_application(applications, kAnywhere);
  ScriptFinder in_either(either, kInnermostScriptFrame);
  ScriptFinder in_library(libraries, kInnermostScriptFrame);
  ScriptFinder in_excluded(excluded, kInnermostScriptFrame);
  // A script's own samples include those of the runtime that runs it.
  const auto is_its_own = [&](const Entry& entry) {
    const CodeImage* image = entry.site->image;
    const bool is_application = image == entry.task->application;
    if (profile.named_scripts.empty() && (is_application || either.contains(image))) return true;
    return in_either.finds(entry) &&
           (is_application || image->recording || runtime_by_name(image->row.path));
  };
  std::erase_if(profile.entries, [&](const Entry& entry) {
    const CodeImage* application = entry.task->application;
    const CodeImage* image = entry.site->image;
    const bool is_selected =
        (is_kernel_code(image->row.kind) ? selection.kernel : selection.user) &&
        (selection.images.empty() || either.contains(application) || either.contains(image) ||
         under_either.finds(entry)) &&
        (selection.applications.empty() || applications.contains(application) ||
         under_application.finds(entry)) &&
        (selection.libraries.empty() || libraries.contains(image) || in_library.finds(entry)) &&
        !excluded.contains(application) && !excluded.contains(image) && !in_excluded.finds(entry) &&
        (!selection.exclude_dependent || is_its_own(entry));
    return !is_selected;
  });
  if (profile.entries.empty() && !selection.may_be_empty)
    throw Error("no samples match; select less strictly. `opreport` shows them all");
}

void select_live_heap(Selection& selection) {
  selection.events = {std::string(kHeapLive)};
  selection.may_be_empty = true;
}

}  // namespace opsample
