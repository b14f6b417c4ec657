#include "daemon/images/kernel_symbols.h"

#include <algorithm>
#include <array>
#include <limits>

#include "libsample/base/byte_reader.h"
#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"
#include "libsample/elf/symbol_names.h"

namespace opsample {
namespace {

constexpr std::size_t kLongestLine = 1024;  // KSYM_NAME_LEN is 512
constexpr std::size_t kMostModules = 1 << 14;

struct PackedFunction {
  std::uint32_t offset;
  std::uint32_t size;
  std::uint32_t name_size;
};

template <class Value>
void append_bytes(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

struct Line {
  RuntimeAddress address;
  char type;
  std::string_view name;
  std::string_view module;
};

// "ffffffffc0a01000 t wp512_update\t[wp512]". Without privilege every address is 0.
std::optional<Line> parse_line(std::string_view line) {
  std::uint64_t address = 0;
  line = {std::from_chars(line.begin(), line.end(), address, 16).ptr, line.end()};
  if (address == 0 || line.size() < 4 || line[0] != ' ' || line[2] != ' ') return std::nullopt;
  const std::string_view name = line.substr(3, line.find('\t', 3) - 3);
  const std::string_view module = line.substr(3 + name.size());
  if (name.empty()) return std::nullopt;
  return Line{RuntimeAddress{address}, line[1], name,
              module.size() > 3 ? module.substr(2, module.size() - 3) : ""};
}

bool is_idle_function(std::string_view name) {
  static constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"acpi_idle",           "acpi_safe_halt", "arch_cpu_idle",     "arch_local_irq_enable",
       "cpu_do_idle",         "cpu_idle",       "cpu_startup_entry", "cpuidle_",
       "default_idle",        "do_idle",        "intel_idle",        "mwait_idle",
       "native_safe_halt",    "poll_idle",      "pseries_lpar_idle", "psw_idle",
       "pv_native_safe_halt", "snooze_loop",    "tick_nohz_idle_",   "xen_hypercall_sched_op"});
  // Nearly every name is ruled out by two of its letters.
  constexpr auto mark_of = [](std::string_view text) {
    return static_cast<unsigned char>(text[0] * 31 + text[4]);
  };
  static constexpr auto kIsMarked = [&] {
    std::array<bool, 256> marks{};
    for (const std::string_view prefix : kPrefixes) marks[mark_of(prefix)] = true;
    return marks;
  }();
  return name.size() > 4 && kIsMarked[mark_of(name)] &&
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::vector<ListedModule> parse_modules(std::string_view text) {
  std::vector<ListedModule> modules;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, ' ');  // name, size, users, dependents, state, address
    if (fields.size() < 6 || !fields[5].starts_with("0x")) continue;
    const auto size = parse_integer<std::uint64_t>(fields[1]);
    const std::uint64_t base = parse_integer<std::uint64_t>(fields[5].substr(2), 16).value_or(0);
    if (size && base != 0) modules.push_back({std::string(fields[0]), *size, RuntimeAddress{base}});
  }
  return modules;
}

// Growing would touch twice the memory. What stays unused costs nothing.
KernelSymbols KernelSymbols::with_room_for_a_kernel() {
  KernelSymbols symbols;
  symbols.entries_.reserve(1 << 18);
  symbols.names_.reserve(8 << 20);
  return symbols;
}

KernelSymbols KernelSymbols::load_core(const std::string& path) {
  constexpr std::uint64_t kStep = 128 << 10;
  KernelSymbols symbols = with_room_for_a_kernel();
  const Fd file = open_regular(path);
  // The kernel's own symbols come first, in order. Going back would have it print them all again,
  // so a line that straddles two steps is pieced together.
  std::string begun;
  bool has_more = true;
  for (std::uint64_t from = 0; has_more && symbols.text_.end == RuntimeAddress{}; from += kStep) {
    has_more = false;
    std::string rest = for_each_line_in(
        file, from, from + kStep, kLongestLine, [&](std::string_view line, std::uint64_t) {
          symbols.add_line(std::exchange(has_more, true) ? line : begun.append(line));
        });
    begun = std::move(rest);
  }
  symbols.choose_among_aliases();
  return symbols;
}

KernelSymbols KernelSymbols::load(const std::string& path) {
  KernelSymbols symbols = with_room_for_a_kernel();
  if (const Fd file = open_regular(path)) {
    for_each_line(file, kLongestLine, [&](std::string_view line) { symbols.add_line(line); });
  }
  symbols.choose_among_aliases();
  return symbols;
}

std::optional<RuntimeAddress> KernelSymbols::peek(std::string_view name, const std::string& path) {
  const Fd file = open_regular(path);
  // Some kernels list a few hundred per-CPU variables first.
  for (const std::size_t size : {4 << 10, 128 << 10}) {
    std::string start(size, '\0');
    start.resize(read_at(file, 0, start));
    start.resize(start.rfind('\n') + 1);
    for (const std::string_view text : split(start, '\n')) {
      if (const auto line = parse_line(text); line && line->name == name) return line->address;
    }
  }
  return std::nullopt;
}

void KernelSymbols::add_line(std::string_view line) {
  const auto symbol = parse_line(line);
  // Arm's "$x" and "$d" mark kinds of content, not functions.
  if (!symbol || symbol->name.starts_with('$')) return;
  if (symbol->name == "_stext") text_.start = symbol->address;
  if (symbol->name == "_etext") text_.end = symbol->address;
  if (symbol->name == "__cpuidle_text_start") idle_text_.start = symbol->address;
  if (symbol->name == "__cpuidle_text_end") idle_text_.end = symbol->address;
  if (!symbol->module.empty() && symbol->module != modules_.back()) {
    if (modules_.size() == kMostModules) return;
    modules_.emplace_back(symbol->module);
  }
  // Data is kept, without its name, since it ends the function before it.
  const bool is_code = std::string_view("tTwW").find(symbol->type) != std::string_view::npos;
  const std::string_view name = is_code ? symbol->name : "";
  entries_.push_back({symbol->address, static_cast<std::uint32_t>(names_.size()),
                      static_cast<std::uint16_t>(name.size()),
                      static_cast<std::uint16_t>(symbol->module.empty() ? 0 : modules_.size() - 1),
                      is_code, symbol->type == 't'});
  names_ += name;
}

void KernelSymbols::choose_among_aliases() {
  const auto rank = [&](const Entry& entry) {
    const std::string_view name = name_of(entry);
    const bool is_marker = name.ends_with("text_start") || name.ends_with("text_end") ||
                           name == "_stext" || name == "_text";
    return std::tuple(!entry.is_code, is_marker, alias_rank(name, entry.is_local));
  };
  // The kernel's own symbols come in order, and only the modules' need sorting.
  const auto unsorted = std::ranges::is_sorted_until(entries_, {}, &Entry::address);
  std::ranges::stable_sort(unsorted, entries_.end(), {}, &Entry::address);
  std::ranges::inplace_merge(entries_, unsorted, {}, &Entry::address);
  std::size_t kept = 0;
  for (const Entry& entry : entries_) {
    if (kept == 0 || entries_[kept - 1].address != entry.address) {
      entries_[kept++] = entry;
    } else if (rank(entry) < rank(entries_[kept - 1])) {
      entries_[kept - 1] = entry;
    }
  }
  entries_.resize(kept);
}

std::string_view KernelSymbols::name_of(const Entry& entry) const {
  return std::string_view(names_).substr(entry.name_start, entry.name_size);
}

// Nothing unless the entry is a function.
std::optional<Range<RuntimeAddress>> KernelSymbols::range_of(std::size_t index) const {
  const Entry& entry = entries_[index];
  if (!entry.is_code || (entry.module == 0 && !text_.contains(entry.address))) return std::nullopt;
  // kallsyms has no sizes: a function ends at the next symbol, and a module's last with its page.
  constexpr std::uint64_t kPage = 4096;
  RuntimeAddress end{(raw(entry.address) / kPage + 1) * kPage};
  if (index + 1 < entries_.size()) {
    const Entry& next = entries_[index + 1];
    end = next.module == entry.module ? next.address : std::min(end, next.address);
  }
  return end > entry.address ? std::optional(Range<RuntimeAddress>{entry.address, end})
                             : std::nullopt;
}

std::optional<KernelSymbols::Function> KernelSymbols::find(RuntimeAddress address) const {
  const auto next = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  if (next == entries_.begin()) return std::nullopt;
  const auto index = static_cast<std::size_t>(next - entries_.begin()) - 1;
  const auto range = range_of(index);
  if (!range || !range->contains(address)) return std::nullopt;
  return Function{*range, name_of(entries_[index]), modules_[entries_[index].module]};
}

std::vector<KernelSymbols::Function> KernelSymbols::functions_where(
    const std::function<bool(std::string_view name)>& is_wanted) const {
  std::vector<Function> functions;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (const auto range = range_of(i); range && is_wanted(name_of(entry)))
      functions.push_back({*range, name_of(entry), modules_[entry.module]});
  }
  return functions;
}

std::vector<Range<RuntimeAddress>> KernelSymbols::idle_code() const {
  std::vector<Range<RuntimeAddress>> ranges;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (!idle_text_.contains(entry.address) && !is_idle_function(name_of(entry))) continue;
    if (const auto range = range_of(i)) ranges.push_back(*range);
  }
  return ranges;
}

// The bounds of the idle text, and then for each function its offset, size and name.
std::string KernelSymbols::pack(std::string_view module, RuntimeAddress base) const {
  constexpr std::uint64_t kFurthest = std::numeric_limits<std::uint32_t>::max();
  std::string packed;
  if (module.empty()) packed.reserve(names_.size() + entries_.size() * sizeof(PackedFunction));
  const bool has_idle_text =
      module.empty() && text_.contains(idle_text_.start) && idle_text_.start < idle_text_.end;
  append_bytes(packed, has_idle_text ? std::array{idle_text_.start - base, idle_text_.end - base}
                                     : std::array<std::uint64_t, 2>{});
  const std::size_t without_functions = packed.size();
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto range = range_of(i);
    if (!range || modules_[entries_[i].module] != module || range->start < base ||
        range->end - base > kFurthest)
      continue;
    append_bytes(packed,
                 PackedFunction{static_cast<std::uint32_t>(range->start - base),
                                static_cast<std::uint32_t>(range->size()), entries_[i].name_size});
    packed += name_of(entries_[i]);
  }
  if (packed.size() == without_functions) packed.clear();
  return packed;
}

KernelSymbols KernelSymbols::unpack(std::string packed, std::string_view module,
                                    RuntimeAddress base) {
  KernelSymbols symbols;
  if (!module.empty()) symbols.modules_.emplace_back(module);
  symbols.names_ = std::move(packed);  // the names stay where they are
  symbols.entries_.reserve(symbols.names_.size() / sizeof(PackedFunction));
  const auto add = [&](RuntimeAddress address, std::string_view name) {
    symbols.entries_.push_back(
        {address, static_cast<std::uint32_t>(name.data() - symbols.names_.data()),
         static_cast<std::uint16_t>(name.size()), !module.empty(), !name.empty(), false});
  };
  const std::string_view no_name = std::string_view(symbols.names_).substr(0, 0);
  RuntimeAddress end = base;
  try {
    ByteReader reader(symbols.names_);
    const auto idle = reader.read<std::array<std::uint64_t, 2>>();
    symbols.idle_text_ = {base + idle[0], base + idle[1]};
    while (!reader.empty()) {
      const auto function = reader.read<PackedFunction>();
      const RuntimeAddress start = base + function.offset;
      if (start < end || start + function.size <= start || function.name_size > kLongestLine)
        return {};
      if (start > end) add(end, no_name);
      add(start, reader.bytes(function.name_size));
      end = start + function.size;
    }
  } catch (const Error&) {
    return {};
  }
  if (!symbols.empty()) add(end, no_name);
  symbols.text_ = {base, end};
  return symbols;
}

}  // namespace opsample
