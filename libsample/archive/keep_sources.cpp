#include "libsample/archive/keep_sources.h"

#include <filesystem>
#include <set>

#include "libsample/control/settings.h"
#include "libsample/profile/table.h"
#include "libsample/store/kept_sources.h"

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
    }
  }
  std::erase_if(paths, is_system_header);
  return paths;
}

}  // namespace

KeptCount keep_sources(const Profile& profile, const std::string& session_file,
                       SourceFiles& sources) {
  const std::filesystem::path path = std::filesystem::absolute(session_file);
  const SessionDirectory directory = SessionDirectory::prepare(path.parent_path());
  const std::vector<Reader> readers = directory.readers(path.filename());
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
      switch (kept.keep(kept_source_name(image.row.identity, recorded), file, readers)) {
        case KeptSources::Outcome::kKept: ++count.kept; break;
        case KeptSources::Outcome::kTooPrivate: ++count.too_private; break;
        case KeptSources::Outcome::kTooLarge: ++count.too_large; break;
      }
    }
  }
  return count;
}

}  // namespace opsample
