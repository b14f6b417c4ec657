#pragma once

#include <map>
#include <optional>
#include <set>

#include "daemon/images/image.h"
#include "daemon/images/kernel_symbols.h"

namespace opsample {

// Saves the names of sampled kernel code with the session: after a reboot they can't be had.
class KernelNamer {
 public:
  // Without symbols, it reads /proc/kallsyms when it first needs them.
  explicit KernelNamer(std::optional<KernelSymbols> symbols) : symbols_(std::move(symbols)) {}

  // `base` is the address of the image's offset 0. With a size, the image is one function.
  void watch(const ImageRow& image, RuntimeAddress base, std::uint64_t size);
  // Adds the symbols for the batch's new frames.
  void name_frames(Batch& batch);
  void forget() { images_.clear(); }
  const KernelSymbols* symbols() const { return symbols_ ? &*symbols_ : nullptr; }

 private:
  struct Watched {
    RuntimeAddress base;
    std::uint64_t size;
    std::string module;
    std::set<RuntimeAddress> named{};
  };

  std::optional<KernelSymbols::Function> find(const Watched& image, FileOffset offset);

  std::optional<KernelSymbols> symbols_;
  std::map<ImageId, Watched> images_;
};

}  // namespace opsample
