#include "opreport/browser.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/base/identity.h"
#include "libsample/base/scratch_folder.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"

namespace opsample {
namespace {

// Returns why it failed, or nothing.
std::string run_xdg_open(const std::string& path) {
  using namespace std::chrono_literals;
  if (!environment("DISPLAY") && !environment("WAYLAND_DISPLAY")) return "there is no display";
  if (!find_program("xdg-open"))
    return "xdg-open is not installed (it is in the package xdg-utils)";
  const auto user = sudo_user();
  const passwd* account = user ? ::getpwuid(user->user) : nullptr;
  std::vector<std::string> command{"xdg-open", path};
  if (account != nullptr) {
    command.insert(command.begin(), {"env", fmt::format("HOME={}", account->pw_dir),
                                     fmt::format("XDG_RUNTIME_DIR=/run/user/{}", user->user)});
  }
  Child opener(command, [&] {
    // A browser outlives this program, and must hold neither its terminal nor its pipes.
    ::setsid();
    const Fd null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
      ::dup2(null.get(), stream);
    if (user &&
        (::setgroups(0, nullptr) != 0 || ::setgid(user->group) != 0 || ::setuid(user->user) != 0))
      ::_exit(1);  // never a browser as root in the user's place
  });
  opener.start();
  // It may last as long as the browser does, but a failure comes at once.
  for (const MonotonicTime end = monotonic_now() + 1s; monotonic_now() < end;
       std::this_thread::sleep_for(10ms)) {
    if (const auto exit = opener.try_wait())
      return exit->status == 0 ? "" : fmt::format("xdg-open failed with status {}", exit->status);
  }
  opener.detach();
  return {};
}

}  // namespace

std::string write_temporary_page(std::string_view bytes, const std::string& extension) {
  const ActAs owner(sudo_user());
  ScratchFolder folder;
  std::string path = folder.path() + "/profile" + extension;
  write_file(path, bytes);
  folder.keep();  // the browser reads it after this program has ended
  return path;
}

void open_in_browser(const std::string& path) {
  const std::string whole = std::filesystem::absolute(path);
  const std::string failure = run_xdg_open(whole);
  if (failure.empty()) return notice("opened " + whole);
  notice(failure + "; open this file in a browser:");
  print(whole + "\n");
}

}  // namespace opsample
