#include "libsample/symbols/split_units.h"

#include <dwarf.h>

#include <filesystem>

namespace opsample {
namespace {

std::string attribute_text(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = ::dwarf_formstring(::dwarf_attr(&die, name, &attribute));
  return text == nullptr ? "" : text;
}

std::string recorded_dwo_path(Dwarf_Die& skeleton) {
  std::string name = attribute_text(skeleton, DW_AT_dwo_name);
  if (name.empty()) name = attribute_text(skeleton, DW_AT_GNU_dwo_name);
  return (std::filesystem::path(attribute_text(skeleton, DW_AT_comp_dir)) / name);
}

SplitUnitId id_of(Dwarf_CU* unit) {
  std::uint64_t id = 0;
  ::dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return SplitUnitId{id};
}

ElfFile open_side_file(const std::string& path) {
  Fd file = open_regular(path);
  if (!file) throw Error("{}", open_failure());
  auto elf = ElfFile::open(std::move(file));
  if (!elf) throw Error("not an ELF file");
  return std::move(*elf);
}

std::string unreadable(const std::string& path, const Error& error) {
  return fmt::format("{} cannot be read ({})", path, error.what());
}

}  // namespace

SplitUnits::SplitUnits(const LocatedImage& image, const DebugSections& program)
    : image_(image),
      program_{.addresses = program.bytes(".debug_addr"),
               .old_lists = program.bytes(".debug_ranges"),
               .order = program.elf().byte_order()} {}

SplitUnit SplitUnits::open(Dwarf_Die skeleton) {
  std::call_once(packages_opened_, [&] { open_packages(); });
  const SplitUnitId id = id_of(skeleton.cu);
  std::string reason = package_damage_;
  const auto look_in = [&](const std::string& path, auto read) -> std::optional<SplitUnit> {
    try {
      std::optional<DebugSections> sections = read();
      auto unit = sections ? unit_in(std::move(*sections), skeleton, id) : std::nullopt;
      if (unit) unit->path = path;
      if (!unit && reason.empty()) reason = path + " is of another build";
      return unit;
    } catch (const Error& error) {
      reason = unreadable(path, error);
      return std::nullopt;
    }
  };
  for (const auto& package : packages_) {
    if (auto unit = look_in(package.first, [&] { return package.second.sections_of(id); }))
      return std::move(*unit);
  }
  const std::string recorded = recorded_dwo_path(skeleton);
  for (const std::string& path : image_.side_files.find(recorded)) {
    const auto read = [&] {
      return DebugSections(open_side_file(path), DebugSections::Kind::kSplit);
    };
    if (auto unit = look_in(path, read)) return std::move(*unit);
  }
  throw Error(
      "inlined functions are missing, since {}; give the folder of this build's .dwo files or .dwp "
      "package with --image-path",
      reason.empty() ? recorded + " was not found" : reason);
}

void SplitUnits::open_packages() {
  for (const std::string& name : image_.package_names) {
    for (const std::string& path : image_.side_files.find(name)) {
      try {
        packages_.emplace_back(path, DwarfPackage(open_side_file(path)));
      } catch (const Error& error) {
        package_damage_ = unreadable(path, error);
      }
    }
  }
}

std::optional<SplitUnit> SplitUnits::unit_in(DebugSections sections, Dwarf_Die skeleton,
                                             SplitUnitId id) const {
  DwarfOwner dwarf = sections.open();
  std::uint8_t type = 0;
  Dwarf_Die tree;
  for (Dwarf_CU* unit = nullptr;
       ::dwarf_get_units(dwarf.get(), unit, &unit, nullptr, &type, &tree, nullptr) == 0;) {
    if ((type != DW_UT_split_compile && type != DW_UT_skeleton) || id_of(unit) != id) continue;
    SplitRanges::Sections all = program_;
    all.lists = sections.bytes(".debug_rnglists.dwo");
    all.entries = sections.bytes(".debug_info.dwo");
    return SplitUnit{std::move(sections), std::move(dwarf), tree, SplitRanges(skeleton, all)};
  }
  return std::nullopt;
}

}  // namespace opsample
