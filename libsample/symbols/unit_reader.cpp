#include "libsample/symbols/unit_reader.h"

#include <dwarf.h>

#include <algorithm>
#include <optional>

namespace opsample {
namespace {

constexpr int kDeepestTree = 1024;

template <class Visit>
void for_each_child(Dwarf_Die& parent, Visit visit) {
  Dwarf_Die child;
  int result = ::dwarf_child(&parent, &child);
  while (result == 0 && visit(child)) result = ::dwarf_siblingof(&child, &child);
  if (result < 0) throw Error("{}", ::dwarf_errmsg(-1));
}

std::string_view text_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = ::dwarf_formstring(::dwarf_attr_integrate(&die, name, &attribute));
  return text == nullptr ? "" : text;
}

// In C, a linkage name is an internal alias such as __GI_strlen.
std::string_view name_of(Dwarf_Die& die) {
  std::string_view linkage = text_of(die, DW_AT_linkage_name);
  if (linkage.empty()) linkage = text_of(die, DW_AT_MIPS_linkage_name);
  return linkage.starts_with("_Z") || linkage.starts_with("_R") ? linkage
                                                                : text_of(die, DW_AT_name);
}

// The class of a method's `this`.
std::optional<Dwarf_Die> class_of(Dwarf_Die die) {
  constexpr int kMostSteps = 8;  // through const and pointer types
  for (int step = 0; step < kMostSteps; ++step) {
    Dwarf_Attribute link;
    const unsigned name = step == 0 ? DW_AT_object_pointer : DW_AT_type;
    if (::dwarf_formref_die(::dwarf_attr_integrate(&die, name, &link), &die) == nullptr) break;
    if (::dwarf_tag(&die) == DW_TAG_structure_type || ::dwarf_tag(&die) == DW_TAG_class_type)
      return die;
  }
  return std::nullopt;
}

bool is_block(int tag) {
  return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

}  // namespace

UnitReader::UnitReader(const Context& context, Dwarf_Die unit,
                       std::span<const ElfAddress> addresses)
    : context_(context),
      unit_(unit),
      addresses_(addresses),
      scopes_(addresses.size()),
      unclaimed_(addresses.size()) {}

std::vector<InlineChain> UnitReader::read(Dwarf_Die* tree, const SplitRanges* split) {
  split_ = split;
  LineTable* table = table_of(unit_);
  const std::vector<SourceLine> lines = table != nullptr
                                            ? table->find(addresses_, context_.is_code)
                                            : std::vector<SourceLine>(addresses_.size());
  // Most of a unit is types and functions without samples. Those are entered only if an address
  // is left over: it may be in a lambda, a local class or a nested function.
  for (const bool everywhere : {false, true}) {
    if (tree != nullptr && unclaimed_ > 0) search(*tree, everywhere, 0);
  }
  std::vector<InlineChain> chains(addresses_.size());
  for (std::size_t i = 0; i < chains.size(); ++i) {
    SourceLine position = lines[i];
    if (scopes_[i].empty() && !position.file.empty()) chains[i].push_back({.position = position});
    for (auto scope = scopes_[i].rbegin(); scope != scopes_[i].rend(); ++scope) {
      chains[i].push_back({scope->function, position, scope->declared});
      position = scope->called_at;
    }
  }
  return chains;
}

void UnitReader::search(Dwarf_Die& parent, bool everywhere, int depth) {
  if (depth > kDeepestTree) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = ::dwarf_tag(&child);
    if (tag == DW_TAG_subprogram && claim(child, 0)) {
      level_ = 1;
      enter_inlines(child, depth + 1);
    }
    const bool is_container = tag == DW_TAG_namespace || tag == DW_TAG_module;
    if (unclaimed_ > 0 && (is_container || everywhere) && ::dwarf_haschildren(&child) > 0) {
      search(child, everywhere, depth + 1);
    }
    return unclaimed_ > 0;
  });
}

void UnitReader::enter_inlines(Dwarf_Die& parent, int depth) {
  if (depth > kDeepestTree) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = ::dwarf_tag(&child);
    if (is_block(tag)) {
      enter_inlines(child, depth + 1);
    } else if (tag == DW_TAG_inlined_subroutine && claim(child, level_)) {
      ++level_;
      enter_inlines(child, depth + 1);
      --level_;
    }
    return true;
  });
}

bool UnitReader::claim(Dwarf_Die& die, std::size_t level) {
  std::optional<Scope> scope;
  const auto claim_range = [&](Range<ElfAddress> range) {
    auto i = static_cast<std::size_t>(std::ranges::lower_bound(addresses_, range.start) -
                                      addresses_.begin());
    for (; i < addresses_.size() && addresses_[i] < range.end; ++i) {
      if (!context_.is_code(range.start)) return;
      if (scopes_[i].size() != level) continue;
      if (!scope) scope = scope_of(die);
      scopes_[i].push_back(*scope);
      if (level == 0) --unclaimed_;
    }
  };
  if (split_ != nullptr) {
    std::ranges::for_each(split_->of(die), claim_range);
  } else {
    for_each_range(die, claim_range);
  }
  return scope.has_value();
}

UnitReader::Scope UnitReader::scope_of(Dwarf_Die& die) {
  Scope scope{context_.strings.intern(name_of(die)),
              source_line(die, DW_AT_decl_file, DW_AT_decl_line),
              source_line(die, DW_AT_call_file, DW_AT_call_line)};
  // GCC calls every lambda "operator()", and gives only its closure's type a place.
  if (!scope.declared.is_known() && text_of(die, DW_AT_name).starts_with("operator()")) {
    if (auto closure = class_of(die))
      scope.declared = source_line(*closure, DW_AT_decl_file, DW_AT_decl_line);
  }
  return scope;
}

SourceLine UnitReader::source_line(Dwarf_Die& die, unsigned file_attribute,
                                   unsigned line_attribute) {
  Dwarf_Attribute attribute;
  Dwarf_Word line = 0;
  Dwarf_Word file = 0;
  if (::dwarf_formudata(::dwarf_attr_integrate(&die, line_attribute, &attribute), &line) != 0 ||
      ::dwarf_formudata(::dwarf_attr_integrate(&die, file_attribute, &attribute), &file) != 0) {
    return {};
  }
  // A file's number belongs to the unit that holds the attribute, which under LTO is another one.
  std::uint8_t type = 0;
  Dwarf_Die holder;
  if (::dwarf_cu_info(attribute.cu, nullptr, &type, &holder, nullptr, nullptr, nullptr, nullptr) !=
      0)
    return {};
  LineTable* table = table_of(type == DW_UT_split_compile ? unit_ : holder);
  return {table != nullptr ? table->file(file) : "", static_cast<std::uint32_t>(line)};
}

LineTable* UnitReader::table_of(Dwarf_Die unit) {
  Dwarf_Attribute attribute;
  Dwarf_Word offset = 0;
  if (::dwarf_formudata(::dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &offset) != 0)
    return nullptr;
  const bool is_shared = ::dwarf_cu_getdwarf(unit.cu) != ::dwarf_cu_getdwarf(unit_.cu);
  auto known = tables_.find({is_shared, offset});
  if (known == tables_.end()) {
    std::string_view folder = text_of(unit, DW_AT_comp_dir);
    if (folder.empty()) folder = text_of(unit_, DW_AT_comp_dir);
    const LineSections& sections = is_shared ? context_.shared_sections : context_.sections;
    known =
        tables_.try_emplace({is_shared, offset}, sections, offset, folder, context_.strings).first;
  }
  return &known->second;
}

}  // namespace opsample
