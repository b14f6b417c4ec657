#include "libsample/store/readers.h"

#include <acl/libacl.h>
#include <sys/acl.h>

#include <algorithm>
#include <filesystem>
#include <memory>

namespace opsample {
namespace {

struct FreeAcl {
  void operator()(void* object) const { ::acl_free(object); }
};
using Acl = std::unique_ptr<std::remove_pointer_t<acl_t>, FreeAcl>;

Acl access_acl(const Fd& file) {
  return Acl(::acl_get_file(file.proc_path().c_str(), ACL_TYPE_ACCESS));
}

bool add_entry(Acl& acl, const Reader& reader, bool is_folder) {
  acl_t grown = acl.release();
  acl_entry_t entry = nullptr;
  const bool added = ::acl_create_entry(&grown, &entry) == 0;
  acl.reset(grown);
  acl_permset_t permissions = nullptr;
  return added &&
         ::acl_set_tag_type(entry, reader.kind == Reader::Kind::kUser ? ACL_USER : ACL_GROUP) ==
             0 &&
         ::acl_set_qualifier(entry, &reader.id) == 0 &&
         ::acl_get_permset(entry, &permissions) == 0 &&
         ::acl_add_perm(permissions, is_folder ? ACL_READ | ACL_EXECUTE : ACL_READ) == 0;
}

// `other_bit` is S_IROTH or S_IXOTH.
bool mode_allows(const Reader& reader, const struct stat& status, mode_t other_bit) {
  if (reader.kind == Reader::Kind::kUser && status.st_uid == reader.id) return true;
  if (reader.kind == Reader::Kind::kGroup && status.st_gid == reader.id) {
    return (status.st_mode & other_bit << 3) != 0;
  }
  // The reader may be in the file's group, and then has only that group's rights.
  return (status.st_mode & other_bit) != 0 && (status.st_mode & other_bit << 3) != 0;
}

// With an ACL, the mode's group bits are only a mask, and any entry may be the reader's.
bool acl_refuses_someone(const std::string& path, acl_perm_t wanted) {
  if (::acl_extended_file(path.c_str()) != 1) return false;
  const Acl acl(::acl_get_file(path.c_str(), ACL_TYPE_ACCESS));
  acl_entry_t entry = nullptr;
  for (int which = ACL_FIRST_ENTRY; acl && ::acl_get_entry(acl.get(), which, &entry) == 1;
       which = ACL_NEXT_ENTRY) {
    acl_permset_t permissions = nullptr;
    if (::acl_get_permset(entry, &permissions) != 0 || ::acl_get_perm(permissions, wanted) != 1)
      return true;
  }
  return !acl;
}

}  // namespace

std::vector<Reader> readers_of(const Fd& file) {
  std::vector<Reader> readers;
  const Acl acl = access_acl(file);
  acl_entry_t entry = nullptr;
  for (int which = ACL_FIRST_ENTRY; acl && ::acl_get_entry(acl.get(), which, &entry) == 1;
       which = ACL_NEXT_ENTRY) {
    acl_tag_t tag = ACL_UNDEFINED_TAG;
    if (::acl_get_tag_type(entry, &tag) != 0 || (tag != ACL_USER && tag != ACL_GROUP)) continue;
    const std::unique_ptr<id_t, FreeAcl> id(static_cast<id_t*>(::acl_get_qualifier(entry)));
    if (id) readers.push_back({tag == ACL_USER ? Reader::Kind::kUser : Reader::Kind::kGroup, *id});
  }
  return readers;
}

bool grant(const Fd& file, const std::vector<Reader>& readers) {
  if (readers.empty()) return true;
  Acl acl = access_acl(file);
  if (!acl) return false;
  const std::vector<Reader> present = readers_of(file);
  const bool is_folder = S_ISDIR(file.status().st_mode);
  for (const Reader& reader : readers) {
    if (std::ranges::count(present, reader) == 0 && !add_entry(acl, reader, is_folder))
      return false;
  }
  acl_t masked = acl.release();
  const bool has_mask = ::acl_calc_mask(&masked) == 0;
  acl.reset(masked);
  return has_mask && ::acl_set_file(file.proc_path().c_str(), ACL_TYPE_ACCESS, acl.get()) == 0;
}

void revoke_all(const Fd& file) {
  if (readers_of(file).empty()) return;
  const Acl own(::acl_from_mode(S_IRUSR | S_IWUSR));
  ::acl_set_file(file.proc_path().c_str(), ACL_TYPE_ACCESS, own.get());
}

bool may_read(const Reader& reader, const Fd& file, const std::vector<struct stat>& other_folders) {
  struct stat status = file.status();
  if (reader.kind == Reader::Kind::kUser && (reader.id == 0 || reader.id == status.st_uid)) {
    return true;
  }
  const auto may_enter = [&](const struct stat& folder) {
    return mode_allows(reader, folder, S_IXOTH);
  };
  if (!mode_allows(reader, status, S_IROTH) || !std::ranges::all_of(other_folders, may_enter))
    return false;
  if (acl_refuses_someone(file.proc_path(), ACL_READ)) return false;
  std::error_code failure;
  std::filesystem::path folder = std::filesystem::read_symlink(file.proc_path(), failure);
  // A memfd's mode says 0777, yet only its process can reach it.
  if (failure || folder.native().starts_with("/memfd:")) return false;
  while (folder.has_relative_path()) {
    folder = folder.parent_path();
    if (::stat(folder.c_str(), &status) != 0) continue;
    const bool is_own = reader.kind == Reader::Kind::kUser && reader.id == status.st_uid;
    if (!may_enter(status) || (!is_own && acl_refuses_someone(folder, ACL_EXECUTE))) return false;
  }
  return true;
}

}  // namespace opsample
