#include "opannotate/hottest_rows.h"

#include <algorithm>
#include <set>

#include "opannotate/listing_style.h"

namespace opsample {

Rest keep_hottest_lines(AnnotatedSource& source, std::size_t most,
                        const std::function<double(const LineCosts&)>& rank) {
  std::vector<std::tuple<double, AnnotatedFile*, std::uint32_t>> lines;
  for (AnnotatedFile& file : source.files) {
    for (const auto& [number, costs] : file.lines) lines.emplace_back(rank(costs), &file, number);
  }
  std::ranges::stable_sort(lines, std::greater{},
                           [](const auto& line) { return std::get<0>(line); });
  Rest rest;
  std::set<SourceLine> cut;
  for (const auto& [heat, file, number] : std::span(lines).subspan(std::min(most, lines.size()))) {
    ++rest.rows;
    add_costs(rest.costs, file->lines.at(number).own);
    file->lines.erase(number);
    cut.insert({file->path, number});
  }
  for (AnnotatedFile& file : source.files) file.functions.clear();
  std::erase_if(source.files, [](const AnnotatedFile& file) { return file.lines.empty(); });
  std::erase_if(source.rows, [&](const LineRow& row) { return cut.contains(row.position); });
  return rest;
}

Rest keep_hottest_instructions(std::vector<AnnotatedPiece>& pieces, std::size_t most) {
  std::vector<Costs*> sampled;
  for (AnnotatedPiece& piece : pieces) {
    for (AnnotatedInstruction& instruction : piece.instructions) {
      if (has_samples(instruction.costs)) sampled.push_back(&instruction.costs);
    }
  }
  std::ranges::stable_sort(sampled, std::greater{},
                           [](const Costs* costs) { return costs->front().weight; });
  Rest rest;
  for (Costs* costs : std::span(sampled).subspan(std::min(most, sampled.size()))) {
    ++rest.rows;
    add_costs(rest.costs, std::exchange(*costs, Costs(costs->size())));
  }
  std::erase_if(pieces, [](const AnnotatedPiece& piece) {
    return !piece.instructions.empty() &&
           std::ranges::none_of(piece.instructions, has_samples, &AnnotatedInstruction::costs);
  });
  return rest;
}

}  // namespace opsample
