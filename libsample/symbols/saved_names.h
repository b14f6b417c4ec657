#pragma once

#include <vector>

#include "libsample/store/rows.h"

namespace opsample {

// The names that a session saved for one image that has no file: the kernel, BPF or JIT code.
class SavedNames {
 public:
  struct Match {
    const SymbolRow* symbol = nullptr;
    bool is_ambiguous = false;  // a JIT compiler gave the address to two functions in turn
  };

  explicit SavedNames(std::vector<SymbolRow> symbols);
  Match find(FileOffset offset) const;

 private:
  std::vector<SymbolRow> symbols_;
  std::vector<FileOffset> reach_;  // the highest end among the symbols up to each
};

}  // namespace opsample
