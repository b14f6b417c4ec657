#include "daemon/sources/wait_causes.h"

#include <algorithm>
#include <array>

namespace opsample {
namespace {

using enum ThreadState;

// How functions' names begin, after their underscores.
constexpr auto kBeginnings = std::to_array<std::pair<std::string_view, ThreadState>>({
    {"futex_", kLock},
    {"do_futex", kLock},
    {"mutex_lock", kLock},
    {"rt_mutex_", kLock},
    {"rwsem_", kLock},
    {"percpu_rwsem_", kLock},
    {"down_", kLock},
    {"do_semtimedop", kLock},
    {"locks_lock_", kLock},
    {"fcntl_setlk", kLock},
    {"io_schedule", kDisk},
    {"blk_", kDisk},
    {"submit_bio", kDisk},
    {"folio_wait_", kDisk},
    {"wait_on_page_", kDisk},
    {"wait_on_buffer", kDisk},
    {"filemap_", kDisk},
    {"balance_dirty_pages", kDisk},
    {"wb_wait_", kDisk},
    {"vfs_fsync", kDisk},
    {"do_fsync", kDisk},
    {"jbd2_", kDisk},
    {"ext4_", kDisk},
    {"xfs_", kDisk},
    {"btrfs_", kDisk},
    {"f2fs_", kDisk},
    {"iomap_", kDisk},
    {"read_events", kDisk},
    {"pipe_", kNetwork},
    {"anon_pipe_", kNetwork},
    {"fifo_open", kNetwork},
    {"wait_for_partner", kNetwork},
    {"unix_", kNetwork},
    {"inet_", kNetwork},
    {"tcp_", kNetwork},
    {"sock_", kNetwork},
    {"sk_wait_", kNetwork},
    {"sk_stream_wait_", kNetwork},
    {"skb_wait_", kNetwork},
    {"rpc_wait_", kNetwork},
    {"n_tty_", kNetwork},
    {"eventfd_", kNetwork},
    {"ep_poll", kNetwork},
    {"do_epoll_wait", kNetwork},
    {"do_select", kNetwork},
    {"do_sys_poll", kNetwork},
    {"poll_schedule_timeout", kNetwork},
    {"do_nanosleep", kSleep},
    {"hrtimer_nanosleep", kSleep},
    {"timerfd_read", kSleep},
    {"msleep", kSleep},
    {"do_sys_pause", kSleep},
    {"x64_sys_pause", kSleep},
    {"ia32_sys_pause", kSleep},
    {"sigsuspend", kSleep},
    {"do_sigtimedwait", kSleep},
    {"do_wait", kChild},
    {"kernel_wait", kChild},
    {"wait_for_vfork_done", kChild},
    {"kernel_clone", kChild},
});

}  // namespace

std::optional<ThreadState> cause_by_name(std::string_view function) {
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  for (const auto& [beginning, cause] : kBeginnings) {
    if (function.starts_with(beginning)) return cause;
  }
  return std::nullopt;
}

WaitCauses::WaitCauses(const KernelSymbols* symbols) {
  if (symbols == nullptr) return;
  for (const auto& function :
       symbols->functions_where([](std::string_view name) { return name == "__schedule"; })) {
    scheduler_ = function.range;
  }
  for (const auto& function : symbols->functions_where(
           [](std::string_view name) { return cause_by_name(name).has_value(); })) {
    ranges_.push_back(function.range);
    causes_.push_back(cause_by_name(function.name).value_or(kOther));
  }
}

void WaitCauses::drop_tracing_frames(Sample& sample) const {
  std::vector<RuntimeAddress>& frames = sample.stack->kernel;
  const auto first = std::ranges::find_if(
      frames, [&](RuntimeAddress address) { return scheduler_.contains(address); });
  if (first == frames.begin() || first == frames.end()) return;
  sample.address = *first - 1;
  frames.erase(frames.begin(), first);
}

ThreadState WaitCauses::cause_of(std::span<const RuntimeAddress> kernel_stack) const {
  for (const RuntimeAddress address : kernel_stack) {
    const auto range =
        std::ranges::upper_bound(ranges_, address - 1, {}, &Range<RuntimeAddress>::end);
    if (range != ranges_.end() && range->contains(address - 1))
      return causes_[static_cast<std::size_t>(range - ranges_.begin())];
  }
  return ranges_.empty() || kernel_stack.empty() ? kUnknown : kOther;
}

}  // namespace opsample
