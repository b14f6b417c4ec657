#include "agent/dump_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace opsample::agent {
namespace {

constexpr std::uint64_t kLargestFile = 512 << 20;
constexpr std::uint64_t kReservationStep = 256 << 10;
constexpr std::size_t kMarkerSize = 1;  // which mmap rounds up to a page

std::array<char, 32> file_name() {
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "jit-%d.dump", ::getpid());
  return name;
}

// To write past `ulimit -f` raises a signal that ends the process.
std::uint64_t size_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<std::uint64_t>(limit.rlim_cur, kLargestFile);
}

}  // namespace

// The file grows for as long as the JVM compiles. In memory it would count against a service's
// limit, and the kernel could not evict it. So a disk is best, and /var/tmp is on one more often
// than /tmp is. Memory serves where every folder is read-only or mounted noexec.
DumpFile::DumpFile() : limit_(size_limit()) {
  const auto name = file_name();
  const std::array<const char*, 3> folders{::secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
  for (const char* folder : folders) {
    if (folder != nullptr && *folder != '\0' && create_in(folder, name.data())) return;
  }
  announce(::memfd_create(name.data(), MFD_CLOEXEC));
}

DumpFile::~DumpFile() {
  if (fd_ < 0) return;
  ::munmap(marker_, kMarkerSize);
  ::close(fd_);
}

bool DumpFile::create_in(const char* folder, const char* name) {
  const int directory = ::open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (directory < 0) return false;
  const int fd =
      ::openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
  const bool is_ready = announce(fd);
  if (fd >= 0) ::unlinkat(directory, name, 0);
  ::close(directory);
  return is_ready;
}

// Takes the descriptor over, and closes it if its file system is full or forbids the mapping.
bool DumpFile::announce(int fd) {
  if (fd < 0) return false;
  fd_ = fd;
  reserved_ = 0;
  if (reserve(1)) {
    marker_ = ::mmap(nullptr, kMarkerSize, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (marker_ != MAP_FAILED) return true;
  }
  ::close(fd);
  fd_ = -1;
  return false;
}

bool DumpFile::reserve(std::uint64_t bytes) {
  const std::uint64_t end = size_ + bytes;
  if (has_failed_ || end > limit_) return false;
  if (end <= reserved_) return true;
  const std::uint64_t goal = std::min(end + kReservationStep, limit_);
  const int result = ::fallocate(fd_, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(reserved_),
                                 static_cast<off_t>(goal - reserved_));
  // Some file systems can't reserve, and there the write has to tell.
  if (result != 0 && (errno == ENOSPC || errno == EDQUOT)) return false;
  reserved_ = goal;
  return true;
}

bool DumpFile::append(std::span<const char> bytes) {
  if (!reserve(bytes.size())) return false;
  const ssize_t written = TEMP_FAILURE_RETRY(::write(fd_, bytes.data(), bytes.size()));
  has_failed_ = written != std::ssize(bytes);
  size_ += bytes.size();
  return !has_failed_;
}

bool process_has_jitdump() {
  std::FILE* maps = std::fopen("/proc/self/maps", "re");
  if (maps == nullptr) return false;
  const auto name = file_name();
  std::array<char, PATH_MAX> line{};
  bool is_mapped = false;
  while (!is_mapped && std::fgets(line.data(), line.size(), maps) != nullptr)
    is_mapped = std::strstr(line.data(), name.data()) != nullptr;
  std::fclose(maps);
  return is_mapped;
}

}  // namespace opsample::agent
