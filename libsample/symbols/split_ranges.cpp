#include "libsample/symbols/split_ranges.h"

#include <dwarf.h>

namespace opsample {
namespace {

std::uint64_t offset_or_zero(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return ::dwarf_formudata(::dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

bool is_address_form(unsigned form) {
  return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
         (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

}  // namespace

SplitRanges::SplitRanges(Dwarf_Die skeleton, const Sections& sections) : sections_(sections) {
  ::dwarf_cu_info(skeleton.cu, &version_, nullptr, nullptr, nullptr, nullptr, &address_size_,
                  &offset_size_);
  Dwarf_Addr base = 0;
  if (::dwarf_lowpc(&skeleton, &base) == 0) base_ = ElfAddress{base};
  addresses_start_ = offset_or_zero(skeleton, version_ < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base);
  old_lists_start_ = offset_or_zero(skeleton, DW_AT_GNU_ranges_base);
}

std::vector<Range<ElfAddress>> SplitRanges::of(Dwarf_Die& die) const {
  Dwarf_Attribute low;
  Dwarf_Attribute high;
  if (::dwarf_attr(&die, DW_AT_low_pc, &low) != nullptr &&
      ::dwarf_attr(&die, DW_AT_high_pc, &high) != nullptr) {
    const ElfAddress start = address_in(low);
    return {{start, is_address_form(high.form) ? address_in(high) : start + number_in(high)}};
  }
  Dwarf_Attribute list;
  if (::dwarf_attr(&die, DW_AT_ranges, &list) == nullptr) return {};
  const std::uint64_t number = number_in(list);
  if (version_ < 5) return read_old_list(old_lists_start_ + number);
  return read_list(list.form == DW_FORM_rnglistx ? offset_of_list(number) : number);
}

ByteReader SplitRanges::reader_at(std::string_view section, std::uint64_t offset) const {
  ByteReader reader(section, sections_.order);
  reader.skip(offset);
  return reader;
}

// Indexes and offsets as they are stored. libdw would try to follow them.
std::uint64_t SplitRanges::number_in(Dwarf_Attribute& attribute) const {
  ByteReader value =
      reader_at(sections_.entries, reinterpret_cast<std::uintptr_t>(attribute.valp) -
                                       reinterpret_cast<std::uintptr_t>(sections_.entries.data()));
  switch (attribute.form) {
    case DW_FORM_addr: return value.number(address_size_);
    case DW_FORM_sec_offset: return value.number(offset_size_);
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4: return value.number(attribute.form - DW_FORM_addrx1 + 1);
    case DW_FORM_addrx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_rnglistx: return value.uleb128();
    default: break;
  }
  Dwarf_Word constant = 0;
  if (::dwarf_formudata(&attribute, &constant) != 0) throw Error("{}", ::dwarf_errmsg(-1));
  return constant;
}

ElfAddress SplitRanges::address_in(Dwarf_Attribute& attribute) const {
  const std::uint64_t number = number_in(attribute);
  return attribute.form == DW_FORM_addr ? ElfAddress{number} : indexed_address(number);
}

ElfAddress SplitRanges::indexed_address(std::uint64_t index) const {
  return ElfAddress{reader_at(sections_.addresses, addresses_start_ + index * address_size_)
                        .number(address_size_)};
}

// A table of offsets follows the section's header, and they count from there.
std::uint64_t SplitRanges::offset_of_list(std::uint64_t index) const {
  const std::uint64_t table = offset_size_ == 8 ? 20 : 12;
  return table + reader_at(sections_.lists, table + index * offset_size_).number(offset_size_);
}

SplitRanges::Ranges SplitRanges::read_list(std::uint64_t offset) const {
  Ranges ranges;
  ByteReader list = reader_at(sections_.lists, offset);
  const auto indexed = [&] { return indexed_address(list.uleb128()); };
  const auto direct = [&] { return ElfAddress{list.number(address_size_)}; };
  const auto add_with_length = [&](ElfAddress start) {
    ranges.push_back({start, start + list.uleb128()});
  };
  for (ElfAddress base = base_;;) {
    switch (list.number(1)) {
      case DW_RLE_end_of_list: return ranges;
      case DW_RLE_base_addressx: base = indexed(); break;
      case DW_RLE_base_address: base = direct(); break;
      case DW_RLE_startx_endx: ranges.push_back({indexed(), indexed()}); break;
      case DW_RLE_start_end: ranges.push_back({direct(), direct()}); break;
      case DW_RLE_startx_length: add_with_length(indexed()); break;
      case DW_RLE_start_length: add_with_length(direct()); break;
      case DW_RLE_offset_pair:
        ranges.push_back({base + list.uleb128(), base + list.uleb128()});
        break;
      default: throw Error("a list of ranges has an unknown entry");
    }
  }
}

SplitRanges::Ranges SplitRanges::read_old_list(std::uint64_t offset) const {
  Ranges ranges;
  ByteReader list = reader_at(sections_.old_lists, offset);
  const std::uint64_t sets_base = address_size_ == 4 ? UINT32_MAX : UINT64_MAX;
  for (ElfAddress base = base_;;) {
    const std::uint64_t start = list.number(address_size_);
    const std::uint64_t end = list.number(address_size_);
    if (start == 0 && end == 0) return ranges;
    if (start == sets_base) {
      base = ElfAddress{end};
    } else {
      ranges.push_back({base + start, base + end});
    }
  }
}

}  // namespace opsample
