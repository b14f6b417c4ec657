#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "libsample/elf/elf_file.h"

namespace opsample {

// Where the calls in one x86 ELF file go, as far as the file itself says. It keeps the code in
// memory, since the thread that unwinds may not wait for a file.
class CallTargets {
 public:
  enum class NameHash : std::size_t {};
  // At most one is set, and neither for a call through a pointer that the program computes.
  struct Target {
    std::optional<ElfAddress> address;  // in this file
    std::optional<NameHash> name;       // of a function that the dynamic linker finds
  };

  explicit CallTargets(const ElfFile& elf);

  // Roughly the memory that it holds.
  std::size_t bytes() const;

  // The function's bounds come from .eh_frame, which a stripped file still has.
  std::optional<Range<ElfAddress>> function_at(FileOffset offset) const;

  // `call` is the offset of the call instruction's last byte: the return address minus one.
  Target target_of(FileOffset call) const;
  // Whether a call to that name, once bound to this file, can arrive at `function`.
  bool binds(NameHash name, ElfAddress function) const;

 private:
  struct Export {
    ElfAddress address;
    bool is_resolver;  // an IFUNC: it picks an implementation for the CPU
  };

  void read_dynamic_links(const ElfFile& elf);
  std::string_view read_code(ElfAddress address, std::size_t size) const;
  Target bound_at(ElfAddress slot) const;

  std::vector<Segment> segments_;
  std::vector<std::pair<ElfAddress, std::string>> code_;
  std::vector<Range<ElfAddress>> functions_;
  std::vector<Range<ElfAddress>> stubs_;
  absl::flat_hash_map<ElfAddress, NameHash> imports_;  // by their slots in the GOT
  std::vector<std::pair<NameHash, Export>> exports_;   // sorted by name
};

}  // namespace opsample
