#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace opsample {

struct Identity {
  uid_t user = 0;
  gid_t group = 0;
};

// The user who ran `sudo`, if this process is root through it.
std::optional<Identity> sudo_user();
// A user with the group that the account has, else `fallback_group`.
Identity identity_of(uid_t user, gid_t fallback_group);
std::string user_name(uid_t user);
// Takes a name or a number; throws for a group that doesn't exist.
gid_t find_group(const std::string& name);

// While it lives, this thread reaches files with another user's rights and none of root's.
// It does nothing without an identity, or in a process that is not root.
class ActAs {
 public:
  explicit ActAs(std::optional<Identity> identity);
  ActAs(const ActAs&) = delete;
  ActAs& operator=(const ActAs&) = delete;
  ~ActAs();

 private:
  std::optional<Identity> previous_;
  std::vector<gid_t> previous_groups_;
};

}  // namespace opsample
