// The kernel's records in any layout, through the whole pipeline. No sample may go missing.

#include "daemon/pipeline.h"
#include "daemon/sources/image_names.h"
#include "daemon/sources/perf/perf_decoder.h"
#include "tests/fuzz/fuzzing.h"

namespace opsample {
namespace {

perf_event_attr take_attribute(FuzzedDataProvider& input) {
  perf_event_attr attr{};
  attr.sample_type = input.ConsumeIntegral<std::uint32_t>();
  attr.read_format = input.ConsumeIntegral<std::uint8_t>();
  attr.branch_sample_type = input.ConsumeIntegral<std::uint32_t>();
  attr.sample_regs_user = attr.sample_regs_intr = input.ConsumeIntegral<std::uint64_t>();
  attr.sample_id_all = input.ConsumeBool() ? 1 : 0;
  return attr;
}

std::optional<Record> take_record(FuzzedDataProvider& input, const PerfDecoder& decoder,
                                  std::string& bytes) {
  const perf_event_header header{input.ConsumeIntegralInRange<std::uint32_t>(1, PERF_RECORD_MAX),
                                 input.ConsumeIntegral<std::uint16_t>(), 0};
  bytes.assign(reinterpret_cast<const char*>(&header), sizeof header);
  bytes += input.ConsumeBytesAsString(8 * input.ConsumeIntegralInRange<std::size_t>(0, 63));
  try {
    decoder.event_id(bytes);
    return decoder.decode(bytes);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

void fuzz(FuzzedDataProvider& input) {
  const PerfDecoder decoder(take_attribute(input), EventIndex{}, Cpu{});
  Openers openers;
  ImageFiles no_files(openers);
  Pipeline pipeline({{}, input.PickValueInArray({"x86_64", "aarch64", "riscv64"}), 64},
                    {{.run = {}, .events = {{}}}, {}}, no_files);
  std::uint64_t samples = 0;
  MonotonicTime latest{};
  for (std::string bytes; input.remaining_bytes() > 0;) {
    auto record = take_record(input, decoder, bytes);
    if (!record) continue;
    if (auto* mapped = std::get_if<Mapped>(&record->body); mapped != nullptr && mapped->file) {
      mapped->mapping.image = is_anonymous(mapped->file->path)
                                  ? make_anonymous_image(mapped->pid)
                                  : make_image(ImageKind::kElf, mapped->file->path);
    } else if (const auto* sample = std::get_if<Sample>(&record->body)) {
      ++samples;
      if (sample->stack) sample->stack->keep();
    }
    latest = std::max(latest, record->time);
    pipeline.add(std::move(*record));
  }
  pipeline.advance(latest);
  pipeline.close_slice();
  for (const CountRow& count : pipeline.counter().take_batch().counts)
    samples -= count.cost.samples;
  require(samples == 0);
}

}  // namespace opsample
