#include "libsample/store/session_directory.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = "lock";
constexpr std::array kSessionFiles{"current.db", "current.db-wal", "current.db-shm"};

fs::path without_final_slash(const std::string& path) {
  const fs::path given(path);
  return given.has_filename() || !given.has_relative_path() ? given : given.parent_path();
}

// Root follows another user's link only to a folder of that user's.
Fd open_folder(const std::string& path) {
  Fd folder = open_directory(path.starts_with('/') ? "/" : ".");
  for (const fs::path& part : fs::path(path).relative_path()) {
    if (!folder || part.empty()) continue;
    const Fd entry = open_at(folder.get(), part, O_PATH | O_NOFOLLOW);
    if (!entry) return {};
    const struct stat link = entry.status();
    folder = S_ISLNK(link.st_mode) ? open_directory(part, folder.get())
                                   : open_directory(".", entry.get());
    if (folder && ::geteuid() == 0 && link.st_uid != 0 && folder.status().st_uid != link.st_uid) {
      throw Error(
          "{} in {} is a link that {} made to someone else's folder; give another --session-dir",
          part.native(), path, user_name(link.st_uid));
    }
  }
  return folder;
}

// After `sudo`, a folder made inside one of the user's own is the user's.
void make_folder(const fs::path& path, mode_t mode) {
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  struct stat status {};
  if (::stat(parent.c_str(), &status) != 0 && errno == ENOENT && parent != ".") {
    make_folder(parent, 0755);
    ::stat(parent.c_str(), &status);
  }
  const auto user = sudo_user();
  const ActAs maker(user && user->user == status.st_uid ? user : std::nullopt);
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) {
    throw Error("cannot create the folder {}: {}; choose another with --session-dir", path.native(),
                errno_text(errno));
  }
}

struct flock whole_file() {
  struct flock range {};
  range.l_type = F_WRLCK;
  return range;
}

}  // namespace

SessionDirectory::SessionDirectory(std::string path, Fd folder)
    : path_(std::move(path)), folder_(std::move(folder)) {
  const struct stat status = folder_.status();
  if (::geteuid() == 0 && status.st_uid != 0) owner_ = identity_of(status.st_uid, status.st_gid);
}

std::optional<SessionDirectory> SessionDirectory::existing(const std::string& path) {
  Fd folder = open_folder(path);
  if (folder) return SessionDirectory(path, std::move(folder));
  if (errno == ENOENT) return std::nullopt;
  if (errno == EMFILE) throw errno_error("cannot use the session folder {}", path);
  throw Error("cannot use the session folder {}: {}; {}choose another with --session-dir", path,
              errno_text(errno), errno == EACCES ? "use sudo, or " : "");
}

SessionDirectory SessionDirectory::prepare(const std::string& path) {
  auto directory = existing(path);
  if (!directory) {
    make_folder(without_final_slash(path), 0700);
    directory = existing(path);
  }
  if (!directory) throw Error("{} is a link to nothing; choose another --session-dir", path);
  directory->check_safe_for_root();
  return std::move(*directory);
}

SessionDirectory SessionDirectory::duplicate() const {
  Fd folder = folder_.duplicate();
  if (!folder) throw errno_error("cannot use the session folder {}", path_);
  return {path_, std::move(folder)};
}

void SessionDirectory::check_safe_for_root() const {
  if (::geteuid() != 0 || owner_ || (folder_.status().st_mode & (S_IWGRP | S_IWOTH)) == 0) return;
  throw Error(
      "other users can write in {0}, so root will not keep a session there; give a folder inside "
      "it, such as --session-dir={1}",
      path_, shell_word(shown_path("session")));
}

std::string SessionDirectory::shown_path(std::string_view name) const {
  return fs::path(path_) / name;
}

std::string SessionDirectory::pinned_path(std::string_view name) const {
  return fmt::format("{}/{}", folder_.proc_path(), name);
}

Fd SessionDirectory::handle(const std::string& name) const {
  const ActAs owner(owner_);
  Fd handle = open_at(folder_.get(), name, O_PATH | O_NOFOLLOW);
  // That must not pass for a file that is missing.
  if (!handle && errno == EMFILE) throw errno_error("cannot use {}", shown_path(name));
  return handle;
}

Fd SessionDirectory::open(const std::string& name) const {
  const ActAs owner(owner_);
  return reopen_regular(handle(name));
}

Fd SessionDirectory::create(const std::string& name, int flags) const {
  const ActAs owner(owner_);
  Fd file = open_at(folder_.get(), name, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600);
  if (!file && errno == EMFILE) throw errno_error("cannot write {}", shown_path(name));
  if (!file) {
    throw Error("cannot write {}: {}; {}choose another folder with --session-dir", shown_path(name),
                errno_text(errno), errno == EACCES && ::geteuid() != 0 ? "use sudo, or " : "");
  }
  if (!S_ISREG(file.status().st_mode)) {
    throw Error("{} is not a regular file; remove it", shown_path(name));
  }
  return file;
}

void SessionDirectory::remove(const std::string& name) const {
  const ActAs owner(owner_);
  ::unlinkat(folder_.get(), name.c_str(), 0);
}

void SessionDirectory::rename(const std::string& from, const std::string& to) const {
  const ActAs owner(owner_);
  if (::renameat(folder_.get(), from.c_str(), folder_.get(), to.c_str()) != 0) {
    throw errno_error("cannot write {}", shown_path(to));
  }
}

void SessionDirectory::replace(const std::string& name, std::string_view contents) const {
  const std::string partial = fmt::format("{}.{}.tmp", name, ::getpid());
  try {
    write_all(create(partial, O_WRONLY | O_TRUNC).get(), contents, shown_path(name));
    rename(partial, name);
  } catch (const Error&) {
    remove(partial);
    throw;
  }
}

Fd SessionDirectory::try_lock() const {
  Fd lock = create(kLockFile, O_RDWR);
  struct flock range = whole_file();
  if (::fcntl(lock.get(), F_OFD_SETLK, &range) == 0) return lock;
  if (errno == EAGAIN || errno == EACCES) return {};
  throw errno_error("cannot lock {}", shown_path(kLockFile));
}

bool SessionDirectory::is_locked() const {
  const Fd lock = open(kLockFile);
  if (!lock && errno == EACCES) {
    throw Error("no permission to control the session in {}, which belongs to {}; use sudo", path_,
                user_name(folder_.status().st_uid));
  }
  struct flock range = whole_file();
  return lock && ::fcntl(lock.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

void SessionDirectory::create_session_files() const {
  const ActAs owner(owner_);
  const std::string images(kImagesFolder);
  if (::mkdirat(folder_.get(), images.c_str(), 0700) != 0 && errno != EEXIST) {
    throw errno_error("cannot create {}", shown_path(images));
  }
  for (const char* name : kSessionFiles) {
    // Closing a file that SQLite has open would drop its locks; closing an O_PATH handle doesn't.
    const Fd present = handle(name);
    if (!present) {
      grant(create(name, O_WRONLY | O_EXCL), readers());
    } else if (!S_ISREG(present.status().st_mode)) {
      throw Error("{} is not a regular file; remove it", shown_path(name));
    }
  }
}

void SessionDirectory::check_name_is_free(const std::string& session) const {
  const std::string file = session_file_name(session);
  if (handle(file)) {
    throw Error("there is already a session '{}'; choose another name, or remove {}", session,
                shown_path(file));
  }
}

std::vector<Reader> SessionDirectory::readers(const std::string& session_file) const {
  return readers_of(handle(session_file));
}

void SessionDirectory::stop_sharing() const {
  const ActAs owner(owner_);
  for (const char* name : kSessionFiles) {
    if (const Fd file = handle(name); S_ISREG(file.status().st_mode)) revoke_all(file);
  }
}

std::optional<std::string> SessionDirectory::share_with(const std::vector<Reader>& readers) const {
  if (readers.empty()) return std::nullopt;
  const ActAs owner(owner_);
  create_session_files();
  bool shared = grant(folder_, readers) && grant(handle(std::string(kImagesFolder)), readers);
  for (const char* name : kSessionFiles) shared = shared && grant(handle(name), readers);
  if (shared) return std::nullopt;
  return fmt::format(
      "cannot share the session in {}: {}; run the reports as its owner, or use a file system "
      "with ACLs",
      path_, errno_text(errno));
}

}  // namespace opsample
