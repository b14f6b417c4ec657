#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/images/image.h"

namespace opsample {

// Picks from a perf map ("START SIZE name" a line, in hex) the lines that cover sampled addresses.
// A map can be huge and is any user's to write, so nothing else of it is kept.
class JitMapFilter {
 public:
  void add_address(FileOffset address);

  // Appends the lines that say something new. The last line counts without its end only if
  // `is_final`: the writer may be in the middle of it. Returns what is wrong with the map.
  std::string read(const Fd& map, bool is_final, ImageId image, std::vector<SymbolRow>& symbols);

 private:
  // Whether the line is news for any address. A second name makes one ambiguous; a third adds
  // nothing.
  bool claim(const SymbolRow& line, std::uint64_t& steps);

  struct Claim {
    std::optional<std::size_t> name_hash{};
    bool is_ambiguous = false;
  };
  std::map<FileOffset, Claim> claims_;
  std::uint64_t bytes_ = 0;  // of the claims, and of the names that have been passed on
};

}  // namespace opsample
