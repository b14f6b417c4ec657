#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "daemon/images/image.h"
#include "daemon/images/running_kernel.h"
#include "libsample/base/owner_thread.h"

namespace opsample {

// Saves the names of sampled kernel code with the session: after a reboot they can't be had.
class KernelNamer {
 public:
  // Without the symbols of the kernel itself, it asks for them when it first needs them.
  explicit KernelNamer(std::optional<KernelSymbols> symbols,
                       RunningKernel running = RunningKernel())
      : core_(std::move(symbols).value_or(KernelSymbols())), running_(std::move(running)) {}

  // Ignores an image that is not the kernel's.
  void watch(ImageId id, const Image& image);
  // Adds the symbols for the batch's new frames.
  void name_frames(Batch& batch);
  void forget();

 private:
  struct Watched {
    ImageKind kind;
    RuntimeAddress base;
    std::uint64_t size;  // if the image is one function
    std::string module;
    std::set<RuntimeAddress> named{};
    std::optional<KernelSymbols> module_symbols{};
  };

  // Null while they can't be read.
  const KernelSymbols* symbols_of(Watched& image);
  static std::optional<KernelSymbols::Function> find(const KernelSymbols& symbols,
                                                     const Watched& image, FileOffset offset);

  OwnerThread owner_;
  KernelSymbols core_;
  RunningKernel running_;
  std::vector<SymbolRow> known_;   // names that came with their images
  std::vector<FrameRow> unnamed_;  // frames that wait for the symbols to be readable
  std::map<ImageId, Watched> images_;
};

}  // namespace opsample
