#include "libsample/annotate/objdump.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/base/parallel.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

// Decoding this much takes about as long as starting objdump again.
constexpr std::uint64_t kLargestGap = 16 << 10;
constexpr std::uint64_t kLargestRun = 512 << 10;
constexpr std::uint64_t kLongestInstruction = 16;

std::vector<Instruction> run_objdump(const Objdump& objdump, const Fd& file,
                                     Range<ElfAddress> range) {
  // objdump would otherwise ask debuginfod for debug files, which nobody has allowed.
  std::vector<std::string> command{
      "env",
      "DEBUGINFOD_URLS=",
      "LC_ALL=C",
      objdump.program,
      "-d",
      "-z",
      "-C",
      "--no-show-raw-insn",
      fmt::format("--start-address={:#x}", raw(range.start)),
      fmt::format("--stop-address={:#x}", raw(range.end) + kLongestInstruction)};
  command.insert(command.end(), objdump.parameters.begin(), objdump.parameters.end());
  command.push_back(fmt::format("/proc/{}/fd/{}", ::getpid(), file.get()));
  const CapturedRun run = run_and_capture(command);
  if (run.status != 0) {
    const std::string_view complaint = trim(split(trim(run.errors), '\n').front());
    throw Error(
        "{} failed ({}); for another architecture give its own, as in "
        "--objdump=aarch64-linux-gnu-objdump",
        objdump.program, complaint);
  }
  std::vector<Instruction> instructions;
  for (const std::string_view line : split(run.output, '\n')) {  // "    1139:\tpush   %rbp"
    const std::size_t colon = line.find(':');
    const auto address = parse_integer<std::uint64_t>(trim(line.substr(0, colon)), 16);
    if (colon == std::string_view::npos || !address || !range.contains(ElfAddress{*address}))
      continue;
    instructions.push_back({ElfAddress{*address}, std::string(trim(line.substr(colon + 1)))});
  }
  return instructions;
}

void require_program(const Objdump& objdump) {
  if (!find_program(objdump.program))
    throw Error("cannot run {}; install binutils, or give --objdump=PATH", objdump.program);
}

}  // namespace

std::vector<Instruction> disassemble_bytes(const Objdump& objdump, std::string_view bytes,
                                           ElfAddress address, std::string_view machine) {
  require_program(objdump);
  const Fd file(::memfd_create("code", MFD_CLOEXEC));
  if (!file) throw errno_error("cannot make a file for objdump");
  write_all(file.get(), bytes, "a file for objdump");
  Objdump of_bytes{
      objdump.program,
      {"-D", "--target=binary", fmt::format("--adjust-vma={:#x}", raw(address)),
       fmt::format("--architecture={}", machine == "x86_64" ? "i386:x86-64" : machine)}};
  std::ranges::copy(objdump.parameters, std::back_inserter(of_bytes.parameters));
  return run_objdump(of_bytes, file, {address, address + bytes.size()});
}

std::vector<std::vector<Instruction>> disassemble(const Objdump& objdump, const Fd& file,
                                                  const std::vector<Range<ElfAddress>>& ranges) {
  require_program(objdump);
  struct Run {
    Range<ElfAddress> range;
    std::size_t first;
    std::size_t end;
  };
  std::vector<Run> runs;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (runs.empty() || runs.back().range.end + kLargestGap < ranges[i].start ||
        runs.back().range.size() > kLargestRun) {
      runs.push_back({ranges[i], i, i});
    }
    runs.back().range.end = std::max(runs.back().range.end, ranges[i].end);
    ++runs.back().end;
  }
  std::vector<std::vector<Instruction>> code(ranges.size());
  parallel_for(runs.size(), [&](std::size_t index) {
    const Run& run = runs[index];
    const std::vector<Instruction> all = run_objdump(objdump, file, run.range);
    for (std::size_t i = run.first; i < run.end; ++i) {
      const auto start = std::ranges::lower_bound(all, ranges[i].start, {}, &Instruction::address);
      code[i] = {start, std::ranges::lower_bound(all, ranges[i].end, {}, &Instruction::address)};
      // Data or padding before a function can throw the decoder out of step.
      if (start == all.end() || start->address != ranges[i].start)
        code[i] = run_objdump(objdump, file, ranges[i]);
    }
  });
  return code;
}

}  // namespace opsample
