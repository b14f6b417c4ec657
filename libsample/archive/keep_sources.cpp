#include "libsample/archive/keep_sources.h"

#include <filesystem>
#include <set>

#include "libsample/base/error.h"
#include "libsample/control/settings.h"
#include "libsample/profile/own_code.h"
#include "libsample/profile/table.h"
#include "libsample/store/kept_sources.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

std::uint64_t room_for_sources(const Profile& profile) {
  constexpr std::uint64_t kMost = 64 << 20;
  const std::uint64_t limit =
      Settings::from_text(profile.runs.back().settings, "the session's settings").max_size;
  return limit == 0 ? kMost : std::min(kMost, limit / 16);
}

std::set<std::string_view> own_sources_of(const CodeImage& image) {
  std::set<std::string_view> paths;
  for (const Site& site : image.sites) {
    for (const Frame& frame : site.frames) {
      if (frame.position.is_known()) paths.insert(frame.position.file);
      if (site.code != nullptr && frame.function->declared.is_known())
        paths.insert(frame.function->declared.file);
    }
  }
  // Scripts are kept anew for each recording, which leaves no room for those of packages.
  std::erase_if(paths, is_script(image) ? is_installed_path : is_system_header);
  return paths;
}

// The daemon removes kept sources with their build, and a script has none.
void remove_scripts_of_lost_recordings(const SessionDirectory& directory) {
  std::vector<std::string> names = list_directory(directory.pinned_path(kImagesFolder));
  std::erase_if(names, [](const std::string& name) {
    return !name.starts_with('.') || !name.ends_with(kSourceSuffix);
  });
  if (names.empty()) return;
  const ActAs owner(directory.owner());
  std::set<std::string> needed;
  try {
    for (const std::string& session : list_sessions(directory.pinned_path(""))) {
      for (const RunRow& run :
           SessionReader(directory.pinned_path(session_file_name(session))).rows<RunRow>())
        needed.insert(kept_scripts_prefix(run.started));
    }
  } catch (const Error&) {
    return;  // a session that can't be read may need any of them
  }
  for (const std::string& name : names) {
    if (!needed.contains(name.substr(0, name.find('.', 1))))
      directory.remove(fmt::format("{}/{}", kImagesFolder, name));
  }
}

}  // namespace

KeptCount keep_sources(const Profile& profile, const std::string& session_file,
                       SourceFiles& sources) {
  const std::filesystem::path path = std::filesystem::absolute(session_file);
  const SessionDirectory directory = SessionDirectory::prepare(path.parent_path());
  const std::vector<Reader> readers = directory.readers(path.filename());
  remove_scripts_of_lost_recordings(directory);
  KeptSources kept(directory, room_for_sources(profile));
  KeptCount count;
  for (const CodeImage& image : profile.images) {
    for (const std::string_view recorded : own_sources_of(image)) {
      const SourceFile& source = sources.open(recorded, image);
      // Opened once more, and judged by this descriptor alone: the path may lead elsewhere by now.
      const Fd file = source.text && !source.is_a_guess ? open_regular(source.path) : Fd();
      if (!file) continue;
      if (!source.is_kept && is_newer_than_code(file, image)) {
        ++count.edited;
        continue;
      }
      switch (kept.keep(kept_source_path(recorded, image), file, readers)) {
        case KeptSources::Outcome::kKept: ++count.kept; break;
        case KeptSources::Outcome::kTooPrivate: ++count.too_private; break;
        case KeptSources::Outcome::kTooLarge: ++count.too_large; break;
      }
    }
  }
  return count;
}

}  // namespace opsample
