#include "daemon/bpf/call_table.h"

#include <algorithm>
#include <array>
#include <span>

#include "daemon/bpf/kernel_names.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/store/rows.h"

namespace opsample {
namespace {

// As <linux/net.h> numbers them.
constexpr std::string_view kPartsOfSocketcall =
    "1 socket bind connect listen accept getsockname getpeername socketpair send recv sendto "
    "recvfrom shutdown setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg";

// A call that moves data from one descriptor to another has the second for its target.
constexpr auto kCallsWithTrait = std::to_array<std::pair<int, std::string_view>>({
    {1 | bpf::kReturnsBytes,
     "read write pread64 pwrite64 readv writev preadv pwritev preadv2 pwritev2 send sendto sendmsg "
     "recv recvfrom recvmsg sendfile sendfile64 vmsplice"},
    {2 | bpf::kReturnsBytes, "tee"},
    {3 | bpf::kReturnsBytes, "splice copy_file_range"},
    {bpf::kReturnsBytes, "process_vm_readv process_vm_writev"},
    {1 | bpf::kReturnsMessages, "sendmmsg recvmmsg recvmmsg_time64"},
    {1,
     "close dup dup2 dup3 fcntl fcntl64 ioctl flock lseek _llseek fstat fstat64 fstatfs fstatfs64 "
     "fsync fdatasync syncfs sync_file_range arm_sync_file_range ftruncate ftruncate64 fallocate "
     "fadvise64 fadvise64_64 arm_fadvise64_64 readahead getdents getdents64 fchdir fchmod fchown "
     "fchown32 fgetxattr fsetxattr flistxattr fremovexattr cachestat accept accept4 bind shutdown "
     "getsockname getpeername getsockopt setsockopt"},
    {1 | bpf::kNeedsEmptyPath, "newfstatat fstatat64 statx"},
    {1 | bpf::kChangesTarget, "listen"},
    {1 | bpf::kChangesTarget | bpf::kTakesPeer, "connect"},
    {bpf::kNeverReturns, "exit exit_group"},
    {bpf::kReturnsTarget, "open openat openat2 creat open_by_handle_at memfd_create"},
    {bpf::kReplacesRegisters, "execve execveat"},
    // They give back whatever the interrupted code had in that register.
    {bpf::kReplacesRegisters | bpf::kCannotFail, "sigreturn rt_sigreturn"},
    {bpf::kIsSocketCall, "socketcall"},
});

void number_names(std::string_view list, std::span<std::string_view> names) {
  for (std::size_t next = 0; !list.empty();) {
    const std::string_view word = take_word(list);
    if (const auto number = parse_integer<std::size_t>(word)) {
      next = *number;
    } else {
      names[next++] = word;
    }
  }
}

}  // namespace

CallTable::CallTable(std::string_view machine)
    : calls_(bpf::kCallNumbers), errors_(bpf::kUnfinished + 1) {
  using namespace kernel_names;
  const bool is_arm = machine == "aarch64";
  const auto wide = std::span(calls_), narrow = wide.subspan(bpf::kCallsOfAbi);
  number_names(is_arm ? kArm64Calls : kAmd64Calls, wide);
  number_names(is_arm ? kArm32Calls : kI386Calls, narrow);
  for (const auto calls : {wide, narrow}) number_names(kCommonCalls, calls);
  number_names(kPartsOfSocketcall, wide.subspan(bpf::kFirstSocketCall));
  calls_[bpf::kUnknownCall] = "[unknown]";
  number_names(kErrors, errors_);
  errors_[bpf::kUnfinished] = kUnfinished;
}

std::string CallTable::name_of(std::size_t call) const {
  return call < calls_.size() && !calls_[call].empty()
             ? std::string(calls_[call])
             : fmt::format("syscall_{}", call % bpf::kCallsOfAbi);
}

__u16 CallTable::traits_of(std::size_t call) const {
  for (auto [traits, names] : kCallsWithTrait) {
    while (!names.empty()) {
      if (take_word(names) == calls_.at(call)) return static_cast<__u16>(traits);
    }
  }
  return 0;
}

std::string CallTable::outcome_of(std::size_t error) const {
  return error == 0 || !errors_.at(error).empty() ? std::string(errors_[error])
                                                  : fmt::format("errno_{}", error);
}

}  // namespace opsample
