#include "libsample/base/identity.h"

#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "config.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

struct Account {
  std::string name;
  gid_t group;
};

// A static program must not load the system's modules for LDAP and the like: they belong to another
// release of the C library.
void choose_account_databases() {
#ifdef OPSAMPLE_STATIC
  [[maybe_unused]] static const int once =
      ::__nss_configure_lookup("passwd", "files") + ::__nss_configure_lookup("group", "files");
#endif
}

std::optional<Account> find_account(uid_t user) {
  choose_account_databases();
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwuid_r(user, &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) return std::nullopt;
  return Account{entry.pw_name, entry.pw_gid};
}

// The C library's setgroups changes every thread; the system call changes only this one.
void set_thread_groups(const std::vector<gid_t>& groups) {
#ifdef SYS_setgroups32
  ::syscall(SYS_setgroups32, groups.size(), groups.data());
#else
  ::syscall(SYS_setgroups, groups.size(), groups.data());
#endif
}

Identity switch_to(Identity identity) {
  const auto group = static_cast<gid_t>(::setfsgid(identity.group));
  return {static_cast<uid_t>(::setfsuid(identity.user)), group};
}

}  // namespace

std::optional<Identity> sudo_user() {
  const auto user = parse_integer<uid_t>(environment("SUDO_UID").value_or(""));
  const auto group = parse_integer<gid_t>(environment("SUDO_GID").value_or(""));
  if (::geteuid() != 0 || !user || !group || *user == 0) return std::nullopt;
  return Identity{*user, *group};
}

Identity identity_of(uid_t user, gid_t fallback_group) {
  const auto account = find_account(user);
  return {user, account ? account->group : fallback_group};
}

std::string user_name(uid_t user) {
  const auto account = find_account(user);
  return account ? account->name : fmt::format("user {}", user);
}

gid_t find_group(const std::string& name) {
  if (const auto number = parse_integer<gid_t>(name)) return *number;
  choose_account_databases();
  const group* entry = ::getgrnam(name.c_str());
  if (entry == nullptr)
    throw UsageError(
        "there is no group '{}'; `getent group` lists them, with numbers that work too", name);
  return entry->gr_gid;
}

ActAs::ActAs(std::optional<Identity> identity) {
  if (!identity || ::geteuid() != 0) return;
  previous_groups_.resize(static_cast<std::size_t>(::getgroups(0, nullptr)));
  if (::getgroups(static_cast<int>(previous_groups_.size()), previous_groups_.data()) < 0) {
    throw errno_error("cannot list this process's groups");
  }
  const Identity previous = switch_to(*identity);
  // These calls report no failure, but a second one tells what the first left.
  if (switch_to(*identity).user != identity->user) {
    switch_to(previous);
    throw Error("cannot act as {}: this needs CAP_SETUID", user_name(identity->user));
  }
  previous_ = previous;
  set_thread_groups({});
}

ActAs::~ActAs() {
  if (!previous_) return;
  const int pending = errno;
  switch_to(*previous_);
  set_thread_groups(previous_groups_);
  errno = pending;
}

}  // namespace opsample
