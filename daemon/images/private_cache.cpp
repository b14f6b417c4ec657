#include "daemon/images/private_cache.h"

#include <libdeflate.h>
#include <unistd.h>

#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

std::string slot_of(const PrivateCache::Shelf& shelf, std::string_view key) {
  return fmt::format("{}-{}", shelf.name,
                     ::libdeflate_crc32(0, key.data(), key.size()) % shelf.slots);
}

// It follows the value, and shows an entry that is damaged, half written, or another key's.
std::string seal_of(std::string_view key, std::string_view value) {
  return fmt::format("\n{}\n{:08x}{:08x}", key, key.size(),
                     ::libdeflate_crc32(0, value.data(), value.size()));
}

bool is_private(const Fd& file) {
  const struct stat status = file.status();
  return file && status.st_uid == ::geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

// After `sudo -E`, $HOME is a user's, who could lead root anywhere from there.
Fd enter_unless_anothers(const Fd& parent, const std::string& name) {
  const auto is_trusted = [](const Fd& entry) {
    const uid_t owner = entry.status().st_uid;
    return entry && (owner == 0 || owner == ::geteuid());
  };
  if (!is_trusted(open_at(parent.get(), name, O_PATH | O_NOFOLLOW))) return {};
  Fd folder = open_directory(name, parent.get());
  return is_trusted(folder) ? std::move(folder) : Fd();
}

}  // namespace

PrivateCache PrivateCache::of_this_user() {
  if (auto folder = environment("XDG_CACHE_HOME")) return PrivateCache(std::move(folder));
  const auto home = environment("HOME");
  return PrivateCache(home ? std::optional(*home + "/.cache") : std::nullopt);
}

Fd PrivateCache::open_folder(IfMissing if_missing) const {
  constexpr std::size_t kMostCreated = 3;  // never a home folder
  if (!base_ || !base_->starts_with('/')) return {};
  const auto path = (std::filesystem::path(*base_) / "opsample/recording").relative_path();
  const std::vector<std::string> parts(path.begin(), path.end());
  Fd folder = open_directory("/");
  for (std::size_t i = 0; folder && i < parts.size(); ++i) {
    if (if_missing == IfMissing::kCreate && i + kMostCreated >= parts.size())
      ::mkdirat(folder.get(), parts[i].c_str(), 0700);
    folder = enter_unless_anothers(folder, parts[i]);
  }
  return is_private(folder) ? std::move(folder) : Fd();
}

std::optional<std::string> PrivateCache::find(const Shelf& shelf, std::string_view key) const {
  const Fd folder = open_folder(IfMissing::kFail);
  if (!folder) return std::nullopt;
  const Fd file = reopen_regular(open_at(folder.get(), slot_of(shelf, key), O_PATH | O_NOFOLLOW));
  const auto size = static_cast<std::size_t>(file.status().st_size);
  const std::size_t seal_size = seal_of(key, "").size();
  if (!is_private(file) || size < seal_size || size - seal_size > shelf.largest_entry)
    return std::nullopt;
  std::string entry(size, '\0');
  try {
    if (read_at(file, 0, entry) != size) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::string seal = entry.substr(size - seal_size);
  entry.resize(size - seal_size);
  return seal == seal_of(key, entry) ? std::optional(std::move(entry)) : std::nullopt;
}

void PrivateCache::store(const Shelf& shelf, std::string_view key, std::string_view value) const {
  if (value.size() > shelf.largest_entry) return;
  const Fd folder = open_folder(IfMissing::kCreate);
  if (!folder) return;
  const std::string slot = slot_of(shelf, key);
  ::unlinkat(folder.get(), slot.c_str(), 0);
  const Fd file = open_at(folder.get(), slot, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (!file) return;
  try {
    write_all(file.get(), value, slot);
    write_all(file.get(), seal_of(key, value), slot);
  } catch (const Error&) {
    ::unlinkat(folder.get(), slot.c_str(), 0);
  }
}

}  // namespace opsample
