#include "libsample/record/profiled_command.h"

#include <grp.h>
#include <unistd.h>

#include <csignal>

#include "libsample/base/error.h"
#include "libsample/base/identity.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"

namespace opsample {

int check_command(const std::string& name) {
  if (find_program(name)) return 0;
  const bool is_here = ::access(name.c_str(), F_OK) == 0;
  if (is_here && name.find('/') != std::string::npos) {
    notice(fmt::format("error: cannot run {}: it is not an executable file", name));
    return kExitCannotRun;
  }
  notice(fmt::format("error: cannot run {}: no such program; {}", name,
                     is_here ? "did you mean ./" + name + "?" : "check its name and PATH"));
  return kExitNotFound;
}

std::function<void()> as_user(std::optional<Identity> user, std::function<void()> prepare) {
  if (!user) return prepare;
  return [user = *user, name = user_name(user->user), prepare = std::move(prepare)] {
    if (::initgroups(name.c_str(), user.group) != 0 || ::setgid(user.group) != 0 ||
        ::setuid(user.user) != 0) {
      ::_exit(kExitCannotRun);
    }
    if (prepare) prepare();
  };
}

std::unique_ptr<Child> hold_command(const std::vector<std::string>& command, bool as_sudo_user,
                                    const std::function<void()>& prepare) {
  if (!as_sudo_user) return std::make_unique<Child>(command, prepare);
  const auto user = sudo_user();
  if (!user) throw UsageError("--as-user works only under sudo");
  return std::make_unique<Child>(command, as_user(user, prepare));
}

void let_go_of(Child& command) {
  command.send_signal(SIGTERM);
  command.detach();
}

void explain_exit(const ChildExit& exit) {
  // The dynamic loader exits with this status too.
  if (exit.status != kExitNotFound || !sudo_user() || environment("LD_LIBRARY_PATH")) return;
  notice(
      "if the command could not load a library: sudo drops LD_LIBRARY_PATH. Run it as yourself "
      "with `sudo operf --as-user env LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" COMMAND`");
}

}  // namespace opsample
