#include "libsample/annotate/annotated_assembly.h"

#include <algorithm>
#include <map>

#include "libsample/base/error.h"
#include "libsample/base/parallel.h"
#include "libsample/base/text.h"
#include "libsample/profile/table.h"
#include "libsample/symbols/image_symbols.h"

namespace opsample {
namespace {

struct Piece {
  AnnotatedPiece* annotated;
  Range<ElfAddress> range;
  const CodeObject* code = nullptr;
  std::vector<const Row*> sites{};
};

// objdump names a target after the nearest symbol, however far off that is.
void rename_target(std::string& text, ImageSymbols& symbols, Demangling demangling) {
  const std::size_t open = text.find(" <");
  if (open == std::string::npos || open == 0 || !text.ends_with('>')) return;
  const std::size_t start = text.find_last_not_of("0123456789abcdef", open - 1) + 1;
  const auto target =
      parse_integer<std::uint64_t>(std::string_view(text).substr(start, open - start), 16);
  if (!target) return;
  const auto match = symbols.function_at(ElfAddress{*target});
  const bool is_exact =
      text.find("+0x", open) == std::string::npos && text.find("-0x", open) == std::string::npos;
  if (!match && is_exact) return;  // data
  text.resize(open);
  if (!match || match->name.empty()) return;
  const std::uint64_t offset = ElfAddress{*target} - match->part.start;
  text += fmt::format(" <{}{}{}{}>", symbols.demangled(match->name, demangling),
                      match->is_plt_stub ? "@plt" : "",
                      match->part.start == match->entry ? "" : " (part)",
                      offset == 0 ? "" : fmt::format("+{:#x}", offset));
}

void add_source(std::vector<Piece>& pieces, ImageSymbols& symbols) {
  std::vector<ElfAddress> addresses;
  for (const Piece& piece : pieces) {
    for (const AnnotatedInstruction& instruction : piece.annotated->instructions)
      addresses.push_back(instruction.address);
  }
  std::ranges::sort(addresses);
  const SourceInfo info = symbols.source_info(addresses);
  for (Piece& piece : pieces) {
    for (AnnotatedInstruction& instruction : piece.annotated->instructions) {
      instruction.source = info.chains[static_cast<std::size_t>(
          std::ranges::lower_bound(addresses, instruction.address) - addresses.begin())];
    }
  }
}

void charge_instructions(const Piece& place) {
  AnnotatedPiece& piece = *place.annotated;
  if (piece.instructions.empty() || piece.instructions.front().address != place.range.start) {
    piece.instructions.clear();
    piece.problem = "objdump found no instructions there";
    return;
  }
  // A jump past a prefix lands inside what objdump shows as one instruction.
  for (const Row* site : place.sites) {
    const auto after =
        std::ranges::upper_bound(piece.instructions, ElfAddress{site->key.site->shown_address()},
                                 {}, &AnnotatedInstruction::address);
    add_costs((after - 1)->costs, site->costs);
  }
}

void add_generated_instructions(const Piece& place, const CodeImage& image,
                                const AssemblyRequest& request) {
  AnnotatedPiece& piece = *place.annotated;
  try {
    for (const Instruction& instruction :
         disassemble_bytes(request.objdump, place.code->row.code, place.range.start,
                           image.recording ? image.recording->machine : "")) {
      piece.instructions.push_back(
          {instruction.address, as_utf8(instruction.text), Costs(piece.total.size()),
           request.with_source ? place.code->chain_at(FileOffset{raw(instruction.address)})
                               : InlineChain{}});
    }
    charge_instructions(place);
  } catch (const Error& error) {
    piece.problem = error.what();
  }
}

void add_instructions(std::vector<Piece>& pieces, const CodeImage& image,
                      const AssemblyRequest& request) {
  ImageSymbols& symbols = *image.symbols;
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.range.start; });
  std::vector<Range<ElfAddress>> ranges;
  ranges.reserve(pieces.size());
  for (const Piece& piece : pieces) ranges.push_back(piece.range);
  auto code = disassemble(request.objdump, symbols.code()->file(), ranges);

  for (std::size_t i = 0; i < pieces.size(); ++i) {
    AnnotatedPiece& piece = *pieces[i].annotated;
    for (Instruction& instruction : code[i]) {
      rename_target(instruction.text, symbols, request.demangling);
      piece.instructions.push_back(
          {instruction.address, as_utf8(instruction.text), Costs(piece.total.size())});
    }
    charge_instructions(pieces[i]);
  }
  if (request.with_source) add_source(pieces, symbols);
}

std::string why_no_code(const Site& site) {
  if (site.code != nullptr)
    return site.code->is_bytecode()
               ? "it is bytecode; --frames=native shows the interpreter's instructions"
               : "its machine code was not kept";
  const CodeImage& image = *site.image;
  if (image.row.kind == ImageKind::kKernel)
    return "the kernel's code needs its file; install its debug package, or record with "
           "--vmlinux=FILE";
  if (!image.symbols) return "it has no file";
  return image.symbols->files().code ? "its file is damaged" : image.symbols->files().problem;
}

}  // namespace

std::vector<AnnotatedPiece> annotate_assembly(const Profile& profile,
                                              const AssemblyRequest& request) {
  const Costs total = profile.total();
  std::vector<Row> functions = nest(aggregate(profile, {.function = true, .address = true}),
                                    [](RowKey& key) { key.site = nullptr; });
  std::erase_if(functions,
                [&](const Row& row) { return !reaches(row.costs, total, request.threshold); });
  sort_rows(functions, {}, false);

  std::deque<AnnotatedPiece> annotated;
  std::map<const CodeImage*, std::vector<Piece>> by_image;
  for (Row& function : functions) {
    sort_rows(function.children, {SortKey::kAddress}, false);
    // Two compilations of a function may have been at one address.
    std::ranges::stable_sort(function.children, {}, [](const Row& row) {
      return row.key.site->code != nullptr ? row.key.site->code->row.image : ImageId{};
    });
    std::vector<Piece>& pieces = by_image[function.key.image];
    AnnotatedPiece* without_code = nullptr;
    for (const Row& row : function.children) {
      const Site& site = *row.key.site;
      if (!site.address) {
        if (without_code == nullptr)
          without_code = &annotated.emplace_back(
              AnnotatedPiece{function.key.function, {}, {}, why_no_code(site)});
        add_costs(without_code->total, row.costs);
        continue;
      }
      // Where no function is known, only the sampled address is sure to start an instruction.
      const Range<ElfAddress> range = site.extent.contains(*site.address)
                                          ? site.extent
                                          : Range<ElfAddress>{*site.address, *site.address + 1};
      if (pieces.empty() || pieces.back().range != range || pieces.back().code != site.code) {
        pieces.push_back(
            {&annotated.emplace_back(AnnotatedPiece{function.key.function, {}}), range, site.code});
      }
      pieces.back().sites.push_back(&row);
      add_costs(pieces.back().annotated->total, row.costs);
    }
  }
  for (auto& [image, pieces] : by_image) {
    if (!pieces.empty() && pieces.front().code != nullptr) {
      parallel_for(pieces.size(), [&, &all = pieces, &owner = *image](std::size_t index) {
        add_generated_instructions(all[index], owner, request);
      });
      continue;
    }
    try {
      if (!pieces.empty()) add_instructions(pieces, *image, request);
    } catch (const Error& error) {
      for (const Piece& piece : pieces) piece.annotated->problem = error.what();
    }
  }
  return {std::make_move_iterator(annotated.begin()), std::make_move_iterator(annotated.end())};
}

}  // namespace opsample
