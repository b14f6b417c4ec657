#include "daemon/sources/live/command_line.h"

#include <unistd.h>

#include <algorithm>

#include "daemon/images/safe_lookup.h"
#include "daemon/sources/live/proc_files.h"
#include "libsample/base/error.h"

namespace opsample {
namespace {

constexpr std::size_t kLongestCommandLine = 4096;
// These take some seconds. A zombie's is empty too, and stays so.
constexpr int kMostEmptyReadings = 25;

std::string joined_arguments(std::string bytes) {
  const bool is_cut = bytes.size() > kLongestCommandLine;
  if (is_cut) {
    std::size_t end = kLongestCommandLine;
    while (end > 0 && (static_cast<unsigned char>(bytes[end]) & 0xc0) == 0x80) --end;  // UTF-8
    bytes.resize(end);
  }
  // A program that has set its title fills the rest with zeros.
  bytes.erase(bytes.find_last_not_of('\0') + 1);
  std::ranges::replace(bytes, '\0', ' ');
  return is_cut ? bytes + "..." : bytes;
}

}  // namespace

std::vector<Record> CommandLineReader::operator()() {
  std::vector<Record> records;
  const Fd file = checked(open_at(AT_FDCWD, task_path(tid_, "cmdline"), O_RDONLY));
  // One call, so that all of it is from one program.
  std::string bytes(kLongestCommandLine + 2, '\0');
  const ssize_t size = ::read(file.get(), bytes.data(), bytes.size());
  if (size == 0 && ++empty_readings_ < kMostEmptyReadings) throw Error("it has no arguments yet");
  if (size <= 0) return records;
  bytes.resize(static_cast<std::size_t>(size));
  if (bytes.back() == '\0' && bytes.size() == kLongestCommandLine + 1) bytes.pop_back();
  // Stamped after the reading, so that the tracker has by then seen any exec that came before it.
  records.push_back(
      {monotonic_now(), CommandRead{pid_, since_, joined_arguments(std::move(bytes))}});
  return records;
}

}  // namespace opsample
