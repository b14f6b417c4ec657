#include "libsample/symbols/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "libsample/base/parallel.h"
#include "libsample/symbols/debug_sections.h"
#include "libsample/symbols/split_units.h"
#include "libsample/symbols/unit_reader.h"

namespace opsample {
namespace {

constexpr std::size_t kAddressesWorthAThread = 200;

// libdw's handles are not thread-safe, so each thread has its own over the same bytes.
class DwarfHandle {
 public:
  DwarfHandle(const DebugSections& own, const DebugSections* shared) : own_(own.open()) {
    if (shared == nullptr) return;
    shared_ = shared->open();
    ::dwarf_setalt(own_.get(), shared_.get());
  }

  Dwarf* get() const { return own_.get(); }

 private:
  DwarfOwner shared_;
  DwarfOwner own_;
};

struct UnitWork {
  Dwarf_Off unit = 0;
  std::vector<std::size_t> indexes{};  // of its addresses
  std::string problem{};
};

LineSections line_sections(const DebugSections& sections) {
  return {sections.bytes(".debug_line"), sections.bytes(".debug_line_str"),
          sections.bytes(".debug_str"), sections.elf().byte_order()};
}

std::string damage(std::string_view path, std::string_view what) {
  return fmt::format("the debug information in {} is damaged ({}); rebuild or reinstall it", path,
                     what);
}

// By the units' own ranges: clang writes no .debug_aranges.
std::vector<UnitWork> assign_to_units(Dwarf* dwarf, std::span<const ElfAddress> addresses,
                                      const UnitReader::Context& context, std::string& damaged) {
  std::vector<UnitWork> units;
  std::vector<bool> taken(addresses.size());
  Dwarf_Die die;
  bool covers_code = false;
  int result = 0;
  for (Dwarf_CU* unit = nullptr;
       (result = ::dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr)) == 0;) {
    if (die.addr == nullptr || ::dwarf_tag(&die) == DW_TAG_invalid) {
      damaged = "a unit cannot be read";
      continue;
    }
    UnitWork work{::dwarf_dieoffset(&die)};
    const bool is_sound = for_each_range(die, [&](Range<ElfAddress> range) {
      covers_code |= context.is_code(range.start) && context.is_code(range.end - 1);
      auto i = static_cast<std::size_t>(std::ranges::lower_bound(addresses, range.start) -
                                        addresses.begin());
      for (; i < addresses.size() && addresses[i] < range.end && context.is_code(range.start);
           ++i) {
        if (!taken[i]) work.indexes.push_back(i);
        taken[i] = true;
      }
    });
    if (!is_sound) damaged = "a unit's ranges cannot be read";
    std::ranges::sort(work.indexes);
    if (!work.indexes.empty()) units.push_back(std::move(work));
  }
  if (!covers_code) damaged = "none of its units covers any code";
  if (result < 0) damaged = ::dwarf_errmsg(-1);
  return units;
}

// A split unit that is missing or damaged costs no lines, since those are in the program.
std::vector<InlineChain> read_chains(const UnitReader::Context& context, Dwarf_Die unit,
                                     std::span<const ElfAddress> addresses, SplitUnits& split_units,
                                     std::string& problem) {
  std::uint8_t type = 0;
  ::dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (type != DW_UT_skeleton) return UnitReader(context, unit, addresses).read(&unit);
  std::optional<SplitUnit> split;
  try {
    split.emplace(split_units.open(unit));
    return UnitReader(context, unit, addresses).read(&split->tree, &split->ranges);
  } catch (const Error& error) {
    problem = split ? damage(split->path, error.what()) : error.what();
  }
  return UnitReader(context, unit, addresses).read(nullptr);
}

void read_unit(const LocatedImage& image, Dwarf* dwarf, const UnitReader::Context& context,
               SplitUnits& split_units, std::span<const ElfAddress> all, UnitWork& work,
               std::vector<InlineChain>& chains) {
  std::vector<ElfAddress> addresses;
  addresses.reserve(work.indexes.size());
  for (const std::size_t index : work.indexes) addresses.push_back(all[index]);
  try {
    Dwarf_Die unit;
    if (::dwarf_offdie(dwarf, work.unit, &unit) == nullptr) throw Error("{}", ::dwarf_errmsg(-1));
    std::vector<InlineChain> found =
        image.lacks_supplement ? UnitReader(context, unit, addresses).read(nullptr)
                               : read_chains(context, unit, addresses, split_units, work.problem);
    for (std::size_t i = 0; i < found.size(); ++i) chains[work.indexes[i]] = std::move(found[i]);
  } catch (const Error& error) {
    work.problem = damage(image.dwarf()->path, error.what());
  }
}

void read_all_units(const LocatedImage& image, std::span<const ElfAddress> addresses,
                    StringPool& strings, SourceInfo& info) {
  const DebugSections own(image.dwarf()->elf);
  std::optional<DebugSections> shared;
  if (image.supplement) shared.emplace(image.supplement->elf);
  const std::size_t threads =
      std::clamp<std::size_t>(addresses.size() / kAddressesWorthAThread, 1,
                              std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  std::vector<DwarfHandle> handles;
  for (std::size_t i = 0; i < threads; ++i) handles.emplace_back(own, shared ? &*shared : nullptr);

  std::vector<Range<ElfAddress>> code;
  for (const Section& section : own.elf().sections()) {
    if (section.is_code()) code.push_back(section.range());
  }
  const auto is_code = [&](ElfAddress address) {
    return std::ranges::any_of(code, [&](const auto& range) { return range.contains(address); });
  };
  const UnitReader::Context context{
      line_sections(own), shared ? line_sections(*shared) : LineSections{}, is_code, strings};

  std::string damaged;
  std::vector<UnitWork> units = assign_to_units(handles.front().get(), addresses, context, damaged);
  if (!damaged.empty()) info.problem = damage(image.dwarf()->path, damaged);
  SplitUnits split_units(image, own);
  std::atomic<std::size_t> next = 0;
  parallel_for(threads, [&](std::size_t thread) {
    for (std::size_t i = next++; i < units.size(); i = next++) {
      read_unit(image, handles[thread].get(), context, split_units, addresses, units[i],
                info.chains);
    }
  });
  for (const UnitWork& work : units) {
    if (info.problem.empty()) info.problem = work.problem;
  }
}

}  // namespace

SourceInfo read_source_info(const LocatedImage& image, std::span<const ElfAddress> addresses,
                            StringPool& strings) {
  SourceInfo info{std::vector<InlineChain>(addresses.size()), ""};
  if (image.lacks_supplement) {
    info.problem =
        "inlined functions are missing, since the file that dwz shares among debug files was not "
        "found; install the whole debug package";
  }
  try {
    read_all_units(image, addresses, strings, info);
  } catch (const Error& error) {
    info.problem = damage(image.dwarf()->path, error.what());
  }
  return info;
}

}  // namespace opsample
