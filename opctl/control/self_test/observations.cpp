#include "opctl/control/self_test/observations.h"

#include <limits>
#include <map>

#include "libsample/base/error.h"
#include "libsample/elf/elf_file.h"
#include "libsample/store/session_reader.h"

namespace opsample::self_test {
namespace {

template <class Row>
auto by_id(const SessionReader& session) {
  std::map<decltype(Row::id), Row> rows;
  session.for_each<Row>([&](const Row& row) { rows.emplace(row.id, row); });
  return rows;
}

// The workload's exported functions, as rows of its image.
std::vector<SymbolRow> exported_functions(const ElfFile& elf, ImageId image) {
  std::vector<SymbolRow> functions;
  for_each_symbol(elf, SHT_DYNSYM, [&](const GElf_Sym& symbol, const auto& name) {
    for (const Segment& segment : elf.segments()) {
      const FileOffset start =
          segment.in_file.start + (ElfAddress{symbol.st_value} - segment.address);
      if (segment.executable && segment.in_file.contains(start))
        functions.push_back({image, start, symbol.st_size, std::string(name())});
    }
  });
  return functions;
}

}  // namespace

Observations observe(const std::string& session_path, const std::string& workload) {
  const SessionReader session(session_path);
  const auto elf = ElfFile::open(open_regular(workload));
  if (!elf) throw Error("cannot read {}; install opsample again", workload);
  Observations seen{session.rows<RunRow>().at(0), session.rows<EventRow>().at(0), {}, {}};

  const auto images = by_id<ImageRow>(session);
  std::vector<SymbolRow> symbols = session.rows<SymbolRow>();
  for (const auto& [id, image] : images) {
    if (image.kind == ImageKind::kKernel) seen.kernel_problem = image.problem;
    if (image.kind == ImageKind::kElf && image.identity.matches(elf->file()))
      std::ranges::copy(exported_functions(*elf, id), std::back_inserter(symbols));
  }
  const auto frames = by_id<FrameRow>(session);
  std::map<FrameId, std::string> names;
  for (const auto& [id, frame] : frames) {
    for (const SymbolRow& symbol : symbols) {
      if (symbol.image == frame.image && frame.offset - symbol.offset < symbol.size)
        names[id] = symbol.name;
    }
  }

  const auto stacks = by_id<StackRow>(session);
  const SliceId last{std::numeric_limits<std::int64_t>::max()};
  session.for_each_count({}, last, [&](const CountRow& count) {
    Observation& sample = seen.samples.emplace_back(Observation{
        .functions = {names[count.key.frame]},
        .is_in_kernel = is_kernel_code(images.at(frames.at(count.key.frame).image).kind),
        .ending = StackEnding::kNotCaptured,
        .cost = count.cost});
    for (StackId id = count.key.stack; id != StackId{}; id = stacks.at(id).parent) {
      const StackRow& node = stacks.at(id);
      sample.ending = node.ending.value_or(sample.ending);
      if (!node.ending) sample.functions.push_back(names[node.frame]);
    }
  });
  session.for_each<LossRow>([&](const LossRow& loss) {
    seen.lost_samples += loss.samples;
    if (loss.cause == LossCause::kThrottled) seen.throttled += loss.duration;
  });
  return seen;
}

}  // namespace opsample::self_test
