#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/types.h"

namespace opsample {

inline constexpr const char* kKallsyms = "/proc/kallsyms";

struct ListedModule {
  std::string name;
  std::uint64_t size;
  RuntimeAddress base;
};

// From the text of /proc/modules, without those whose address is hidden.
std::vector<ListedModule> parse_modules(std::string_view text);

// The kernel's functions, from the lines of /proc/kallsyms.
class KernelSymbols {
 public:
  struct Function {
    Range<RuntimeAddress> range;
    std::string_view name;
    std::string_view module;  // empty for the kernel itself
  };

  // Empty if the file can't be read, or hides its addresses.
  static KernelSymbols load(const std::string& path = kKallsyms);
  // The same, but it may stop before the kernel's data, its modules and its BPF programs.
  static KernelSymbols load_core(const std::string& path);
  // The address of one of the first symbols, without the cost of reading them all.
  static std::optional<RuntimeAddress> peek(std::string_view name,
                                            const std::string& path = kKallsyms);

  // The functions of a module, or of the kernel itself, by their offsets from `base`. That tells
  // nobody where the kernel lies. Bytes that are no such packing unpack to nothing.
  static constexpr int kPackingVersion = 1;
  std::string pack(std::string_view module, RuntimeAddress base) const;
  static KernelSymbols unpack(std::string packed, std::string_view module, RuntimeAddress base);

  bool empty() const { return entries_.empty(); }
  std::optional<Function> find(RuntimeAddress address) const;
  // Sorted by address.
  std::vector<Function> functions_where(
      const std::function<bool(std::string_view name)>& is_wanted) const;
  // The code that a CPU with nothing to do runs; sorted, and without overlaps.
  std::vector<Range<RuntimeAddress>> idle_code() const;

 private:
  struct Entry {
    RuntimeAddress address;
    std::uint32_t name_start;
    std::uint16_t name_size;
    std::uint16_t module : 14;  // an index in modules_
    bool is_code : 1;
    bool is_local : 1;
  };

  static KernelSymbols with_room_for_a_kernel();
  std::optional<Range<RuntimeAddress>> range_of(std::size_t index) const;
  void add_line(std::string_view line);
  void choose_among_aliases();
  std::string_view name_of(const Entry& entry) const;

  std::vector<Entry> entries_;
  std::string names_;
  std::vector<std::string> modules_{""};
  Range<RuntimeAddress> text_;
  Range<RuntimeAddress> idle_text_;
};

}  // namespace opsample
