#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "daemon/images/image.h"
#include "daemon/images/kernel_symbols.h"
#include "libsample/base/owner_thread.h"

namespace opsample {

// Saves the names of sampled kernel code with the session: after a reboot they can't be had.
class KernelNamer {
 public:
  // Without symbols, it reads /proc/kallsyms when it first needs them.
  explicit KernelNamer(std::optional<KernelSymbols> symbols) : symbols_(std::move(symbols)) {}

  // Ignores an image that is not the kernel's.
  void watch(ImageId id, const Image& image);
  // Adds the symbols for the batch's new frames.
  void name_frames(Batch& batch);
  void forget();

 private:
  struct Watched {
    RuntimeAddress base;
    std::uint64_t size;  // if the image is one function
    std::string module;
    std::set<RuntimeAddress> named{};
  };

  std::optional<KernelSymbols::Function> find(const Watched& image, FileOffset offset);

  OwnerThread owner_;
  std::optional<KernelSymbols> symbols_;
  std::vector<SymbolRow> known_;   // names that came with their images
  std::vector<FrameRow> unnamed_;  // frames that wait for the symbols to be readable
  std::map<ImageId, Watched> images_;
};

}  // namespace opsample
