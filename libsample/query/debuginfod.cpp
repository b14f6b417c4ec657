#include "libsample/query/debuginfod.h"

#include <elfutils/debuginfod.h>

#include <cstdlib>
#include <mutex>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/shared_library.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"

namespace opsample {

struct Debuginfod::Library : SharedLibrary {
  Library() : SharedLibrary(DEBUGINFOD_SONAME) {}

  // `find` takes the client, and where to put the path.
  template <class Find>
  std::string fetch(const std::string& what, Find find) {
    const std::lock_guard lock(one_at_a_time);
    const std::unique_ptr<debuginfod_client, void (*)(debuginfod_client*)> client(
        function<decltype(debuginfod_begin)>("debuginfod_begin")(),
        function<decltype(debuginfod_end)>("debuginfod_end"));
    if (!client) throw Error("cannot start a debuginfod client");
    function<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn")(
        client.get(), [](debuginfod_client*, long done, long total) {
          show_progress(fmt::format(
              "downloading: {}{}", format_size(static_cast<std::uint64_t>(done)),
              total > 0 ? " of " + format_size(static_cast<std::uint64_t>(total)) : ""));
          return 0;
        });
    char* found = nullptr;
    const int result = find(client.get(), &found);
    show_progress("");
    if (result == -ENOENT) throw Error("no server has it");
    if (result < 0) {
      if (!std::exchange(has_warned, true))
        notice(
            fmt::format("warning: cannot fetch {} by debuginfod: {}", what, errno_text(-result)));
      throw Error("{}", errno_text(-result));
    }
    const Fd file(result);
    const std::unique_ptr<char, decltype(&std::free)> path(found, &std::free);
    if (function<decltype(debuginfod_get_url)>("debuginfod_get_url")(client.get()) != nullptr) {
      notice(fmt::format("downloaded {} ({})", what,
                         format_size(static_cast<std::uint64_t>(file.status().st_size))));
    }
    return path.get();
  }

  std::mutex one_at_a_time;
  bool has_warned = false;
};

namespace {

const unsigned char* as_id(const std::string& hex) {
  return reinterpret_cast<const unsigned char*>(hex.c_str());
}

}  // namespace

Debuginfod::Debuginfod(const std::string& urls) : library_(std::make_unique<Library>()) {
  if (!urls.empty()) ::setenv(DEBUGINFOD_URLS_ENV_VAR, urls.c_str(), 1);
  if (!environment(DEBUGINFOD_URLS_ENV_VAR)) {
    throw UsageError("--debuginfod needs a server: give --debuginfod=URL, or set DEBUGINFOD_URLS");
  }
  if (!*library_)
    throw Error("--debuginfod needs {}; install the package libdebuginfod1", DEBUGINFOD_SONAME);
}

Debuginfod::~Debuginfod() = default;

std::string Debuginfod::debug_file(const std::string& build_id, const std::string& name) const {
  return library_->fetch("the debug file of " + name, [&](debuginfod_client* client, char** path) {
    return library_->function<decltype(debuginfod_find_debuginfo)>("debuginfod_find_debuginfo")(
        client, as_id(build_id), 0, path);
  });
}

std::string Debuginfod::source_file(const std::string& build_id, const std::string& path) const {
  return library_->fetch(path, [&](debuginfod_client* client, char** found) {
    return library_->function<decltype(debuginfod_find_source)>("debuginfod_find_source")(
        client, as_id(build_id), 0, path.c_str(), found);
  });
}

}  // namespace opsample
