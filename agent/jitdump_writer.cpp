#include "agent/jitdump_writer.h"

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <ctime>

// The linker gives this name to the library's own ELF header.
extern "C" const ElfW(Ehdr) __ehdr_start;

namespace opsample::agent {
namespace {

class Lock {
 public:
  explicit Lock(pthread_mutex_t& mutex) : mutex_(mutex) { ::pthread_mutex_lock(&mutex_); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { ::pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t& mutex_;
};

std::uint64_t timestamp_now() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

std::uint32_t process_id() { return static_cast<std::uint32_t>(::getpid()); }
std::uint32_t thread_id() { return static_cast<std::uint32_t>(::syscall(SYS_gettid)); }

template <class T>
std::span<const char> bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

JitdumpWriter::JitdumpWriter() {
  if (!file_) return;
  file_.append(bytes_of(FileHeader{
      .elf_machine = __ehdr_start.e_machine, .pid = process_id(), .timestamp = timestamp_now()}));
}

void JitdumpWriter::add_stub(std::string_view name, std::span<const char> code) {
  Bytes records;
  const Lock lock(mutex_);
  write_load(name, code, records);
}

void JitdumpWriter::add_method(std::string_view name, std::span<const char> code, Bytes& lines) {
  const Lock lock(mutex_);
  live_methods_.push_back(address_of(code.data()));
  if (live_methods_.is_whole() && !write_load(name, code, lines))
    live_methods_.shrink_to(live_methods_.size() - 1);
}

void JitdumpWriter::remove_method(CodeAddress address) {
  const Lock lock(mutex_);
  const auto methods = live_methods_.items();
  const auto end = std::remove(methods.begin(), methods.end(), address);
  if (end == methods.end()) return;
  live_methods_.shrink_to(end - methods.begin());
  file_.append(bytes_of(MoveRecord{.prefix = {RecordId::kMove, sizeof(MoveRecord), timestamp_now()},
                                   .pid = process_id(),
                                   .tid = thread_id(),
                                   .mapped_at = {},
                                   .old_address = address,
                                   .new_address = {},
                                   .size = 0,
                                   .index = 0}));
}

// `records` is empty, or has one record that belongs before the load and gets the same time.
bool JitdumpWriter::write_load(std::string_view name, std::span<const char> code, Bytes& records) {
  const std::size_t size = sizeof(LoadRecord) + name.size() + 1 + code.size();
  if (!file_.reserve(records.size() + size + live_methods_.size() * sizeof(MoveRecord)))
    return false;
  const std::uint64_t now = timestamp_now();
  if (records.size() >= sizeof(RecordPrefix))
    std::memcpy(&records.items()[offsetof(RecordPrefix, timestamp)], &now, sizeof now);
  append_value(records,
               LoadRecord{.prefix = {RecordId::kLoad, static_cast<std::uint32_t>(size), now},
                          .pid = process_id(),
                          .tid = thread_id(),
                          .mapped_at = address_of(code.data()),
                          .address = address_of(code.data()),
                          .size = code.size(),
                          .index = load_count_++});
  append_terminated(records, name);
  records.append(code);
  return records.is_whole() && file_.append(records.items());
}

}  // namespace opsample::agent
