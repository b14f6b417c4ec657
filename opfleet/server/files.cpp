#include "opfleet/server/files.h"

#include <unistd.h>

#include <array>
#include <filesystem>

#include "libsample/base/clock.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/elf/image_identity.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/source_names.h"
#include "opfleet/server/row_binary.h"

namespace opsample {
namespace {

constexpr std::uint64_t kPartSize = 1 << 20;
constexpr std::uint64_t kPartsAtOnce = 16;

// Empty if it is neither a copy nor a kept source. A name from the server becomes a path.
std::string build_of_file(std::string_view name) {
  if (is_content_hash(name)) return std::string(name);
  if (!name.ends_with(kSourceSuffix)) return {};
  name.remove_suffix(kSourceSuffix.size());
  if (name.find_first_not_of(".0123456789abcdef") != std::string_view::npos) return {};
  return std::string(name.substr(0, name.rfind('.')));
}

struct StoredFile {
  FleetId build;
  std::uint64_t parts;
  std::int64_t modified;
};

// Those that have all their parts.
std::map<std::string, StoredFile> list_files(Fleet& fleet, const std::set<std::string>& builds) {
  std::map<Connection*, std::set<FleetId>> by_shard;
  for (const std::string& build : builds)
    by_shard[&fleet.shard_of_build(id_of_text(build))].insert(id_of_text(build));
  std::map<std::string, StoredFile> files;
  for (const auto& [shard, wanted] : by_shard) {
    for_each_answer<FleetId, std::string, std::uint64_t, std::int64_t>(
        shard->select("SELECT build, name, parts, min(modified) FROM opsample.files WHERE build IN "
                      "wanted GROUP BY build, name, parts HAVING uniqExact(part) = parts",
                      {{"wanted", wanted}}),
        [&](FleetId build, const std::string& name, std::uint64_t parts, std::int64_t modified) {
          files[name] = {build, parts, modified};
        });
  }
  return files;
}

void upload_file(Fleet& fleet, const std::string& name, const Fd& file) {
  const FleetId build = id_of_text(build_of_file(name));
  const struct stat status = file.status();
  const std::uint64_t parts = static_cast<std::uint64_t>(status.st_size) / kPartSize + 1;
  const std::int64_t modified = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
  std::string rows;
  for (std::uint64_t part = 0; part < parts; ++part) {
    std::string bytes(kPartSize, '\0');
    bytes.resize(read_at(file, part * kPartSize, bytes));
    put_row(rows, build, name, part, parts, modified, stamp_of(wall_now()), bytes);
    if ((part + 1) % kPartsAtOnce == 0 || part + 1 == parts)
      fleet.shard_of_build(build).insert("files", std::exchange(rows, {}));
  }
}

void download_file(Fleet& fleet, const std::string& name, const StoredFile& stored,
                   const std::string& path) {
  const std::string partial = fmt::format("{}.{}.tmp", path, ::getpid());
  const Fd file = open_at(AT_FDCWD, partial, O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (!file) throw errno_error("cannot write {}", partial);
  for (std::uint64_t first = 0; first < stored.parts; first += kPartsAtOnce) {
    for_each_answer<std::string>(
        fleet.shard_of_build(stored.build)
            .select(fmt::format(
                "SELECT bytes FROM opsample.files WHERE build = {} AND name = {} AND part BETWEEN "
                "{} AND {} ORDER BY part LIMIT 1 BY part",
                raw(stored.build), sql_text(name), first, first + kPartsAtOnce - 1)),
        [&](const std::string& bytes) { write_all(file.get(), bytes, partial); });
  }
  // Reports compare a program's time with its sources'.
  const timespec modified{stored.modified / 1'000'000'000, stored.modified % 1'000'000'000};
  ::futimens(file.get(), std::array{modified, modified}.data());
  if (is_content_hash(name) && content_hash_of(file) != name) {
    notice(fmt::format("warning: the fleet's copy of the image {} is damaged", name));
    ::unlink(partial.c_str());
  } else if (::rename(partial.c_str(), path.c_str()) != 0) {
    throw errno_error("cannot write {}", path);
  }
}

}  // namespace

void FileUploads::send(Fleet& fleet, const std::string& session_folder,
                       const std::set<std::string>& builds) {
  const std::string folder = fmt::format("{}/{}", session_folder, kImagesFolder);
  std::set<std::string> names;
  std::set<std::string> their_builds;
  for (const std::string& name : list_directory(folder)) {
    const bool is_wanted =
        which_ == SentFiles::kAll || (which_ == SentFiles::kImages && is_content_hash(name));
    if (!is_wanted || settled_.contains(name) || !builds.contains(build_of_file(name))) continue;
    names.insert(name);
    their_builds.insert(build_of_file(name));
  }
  const auto stored = list_files(fleet, their_builds);
  for (const std::string& name : names) {
    const Fd file = stored.contains(name) ? Fd() : open_regular(fmt::format("{}/{}", folder, name));
    if (file) {
      upload_file(fleet, name, file);
    } else if (!stored.contains(name) && errno != ENOENT) {
      notice(fmt::format("warning: {}/{} is not sent: {}", folder, name, open_failure()));
    }
    settled_.insert(name);
  }
}

void download_files(Fleet& fleet, const std::string& session_folder,
                    const std::set<std::string>& builds) {
  const std::string folder = fmt::format("{}/{}", session_folder, kImagesFolder);
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    throw errno_error("cannot make {}", folder);
  for (const auto& [name, stored] : list_files(fleet, builds)) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (builds.contains(build_of_file(name)) && !open_regular(path))
      download_file(fleet, name, stored, path);
  }
}

}  // namespace opsample
