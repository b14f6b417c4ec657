#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/base/identity.h"
#include "libsample/store/readers.h"
#include "libsample/store/session_paths.h"

namespace opsample {

// A session folder, held open so that renaming its parents redirects nothing. Root works in it
// with the rights of the folder's owner.
class SessionDirectory {
 public:
  // Creates the folder if it is missing. Throws if it is not safe to write in.
  static SessionDirectory prepare(const std::string& path);
  // Nothing if there is no such folder.
  static std::optional<SessionDirectory> existing(const std::string& path);

  // For a thread that may outlive this object.
  SessionDirectory duplicate() const;

  const std::string& path() const { return path_; }
  // Whom root acts as here; nobody in a folder of its own.
  const std::optional<Identity>& owner() const { return owner_; }
  std::string shown_path(std::string_view name) const;
  // Through the folder's descriptor, and so short enough for a socket.
  std::string pinned_path(std::string_view name) const;

  // These follow no link in the last part of the name.
  Fd create(const std::string& name, int flags) const;
  Fd open(const std::string& name) const;  // empty, with errno set, on failure
  void remove(const std::string& name) const;
  void rename(const std::string& from, const std::string& to) const;
  void replace(const std::string& name, std::string_view contents) const;

  // Held for as long as the descriptor is; empty if another process has it.
  Fd try_lock() const;
  bool is_locked() const;

  // Makes the current session's files and `images/`, before SQLite can make them more readable.
  void create_session_files() const;
  void check_name_is_free(const std::string& session) const;

  // Who may read a session, beside its owner.
  std::vector<Reader> readers(const std::string& session_file = "current.db") const;
  void stop_sharing() const;
  // Adds to them. Returns a warning if the file system can't.
  std::optional<std::string> share_with(const std::vector<Reader>& readers) const;

 private:
  SessionDirectory(std::string path, Fd folder);
  Fd handle(const std::string& name) const;
  void check_safe_for_root() const;

  std::string path_;
  Fd folder_;
  std::optional<Identity> owner_;
};

}  // namespace opsample
