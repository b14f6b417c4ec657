#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libsample/base/child.h"
#include "libsample/base/identity.h"

namespace opsample {

inline constexpr int kExitCannotRun = 126;
inline constexpr int kExitNotFound = 127;

// Tells the user, and gives the status that a shell would, if the command can't be run; else 0.
int check_command(const std::string& name);

// What a forked child does before its exec: it becomes `user`, if there is one, and calls
// `prepare`. If it can't, it exits, since it must never go on as root instead.
std::function<void()> as_user(std::optional<Identity> user, std::function<void()> prepare = {});

// Forks the command and holds it before its exec. `as_sudo_user` gives up root for it.
std::unique_ptr<Child> hold_command(const std::vector<std::string>& command, bool as_sudo_user,
                                    const std::function<void()>& prepare = {});

// Asks a command that has outlived its measurement to end, and doesn't wait for it.
void let_go_of(Child& command);

// Adds what the status alone doesn't say.
void explain_exit(const ChildExit& exit);

}  // namespace opsample
