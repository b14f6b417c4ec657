#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/images/image.h"

namespace opsample {

// Picks from a perf map ("START SIZE name" a line, in hex) the lines that cover sampled addresses.
// A map can be huge and is any user's to write, so its lines are not kept. It is read once, as it
// grows. For each block of it, this remembers the span of its addresses, and reads again only the
// blocks that may cover a newly sampled one.
class JitMapFilter {
 public:
  void add_address(FileOffset address);

  // Appends the lines that say something new. The last line counts without its end only if
  // `is_final`: the writer may be in the middle of it. Returns what is wrong with the map.
  std::string read(const Fd& map, bool is_final, ImageId image, std::vector<SymbolRow>& symbols);

 private:
  struct Claim {
    std::optional<std::size_t> name_hash{};
    bool is_ambiguous = false;
  };
  struct Block {
    std::uint64_t from = 0;  // in the file
    std::uint64_t to = 0;
    FileOffset lowest{~std::uint64_t{0}};
    FileOffset highest{};  // just past the code
  };
  // What has been read of one version of the file.
  struct Progress {
    FileStamp stamp{};
    std::size_t fingerprint = 0;
    std::vector<Block> blocks{};
    std::uint64_t lines = 0;
    std::uint64_t garbled = 0;
    std::uint64_t first_garbled = 0;

    std::uint64_t end() const { return blocks.empty() ? 0 : blocks.back().to; }
  };

  bool has_only_grown(const Fd& map, const FileStamp& stamp) const;
  void index(const std::optional<SymbolRow>& line, bool is_blank, std::uint64_t next);
  // Whether the line is news for any address. A second name makes one ambiguous; a third adds
  // nothing.
  bool claim(const SymbolRow& line, std::uint64_t& steps);

  std::map<FileOffset, Claim> claims_;
  std::set<FileOffset> new_addresses_;  // since the last reading
  std::uint64_t bytes_ = 0;             // of the claims, and of the names that have been passed on
  Progress progress_;
};

}  // namespace opsample
