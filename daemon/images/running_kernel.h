#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/images/kernel_symbols.h"
#include "daemon/images/private_cache.h"

namespace opsample {

// The running kernel's symbols. Printing /proc/kallsyms takes the kernel longer than all else in a
// short recording, so the kernel's own are read once a boot, and a module's once a loading. The
// cache holds only offsets. A process that may not see the addresses gets no symbols.
class RunningKernel {
 public:
  // `root` is above /proc and /sys.
  explicit RunningKernel(PrivateCache cache = PrivateCache::of_this_user(), std::string root = {})
      : cache_(std::move(cache)), root_(std::move(root)) {}

  KernelSymbols core();
  // The same, and a module's too if that may hold the idle loop.
  KernelSymbols with_idle_code();
  // The module may have been loaded, or rebuilt and loaded again, since everything() was read.
  void expect_module() { everything_ = {}; }
  // Nothing if kallsyms can't be read; empty if the module has gone.
  std::optional<KernelSymbols> module(const std::string& name, RuntimeAddress base);
  // With BPF programs, which come and go too often to be cached.
  const KernelSymbols& everything();

 private:
  std::string key_for(std::string_view code) const;
  // Changes each time that the module is loaded; 0 if it is not.
  std::uint64_t loading_of(const std::string& module) const;
  // Where each module begins.
  std::map<std::string, RuntimeAddress> loaded_modules() const;

  PrivateCache cache_;
  std::string root_;
  KernelSymbols everything_;
  std::map<std::string, std::uint64_t> loadings_in_everything_;
};

}  // namespace opsample
