#include "daemon/images/openers.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "libsample/base/clock.h"
#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/task_state.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostOpeners = 256;
constexpr std::size_t kMostInALane = 32;
constexpr std::size_t kBackgroundAtOnce = 2;
constexpr Nanoseconds kPatienceInALateLane = 50ms;
// A disk that is merely busy can keep a copy waiting for seconds.
constexpr int kTimesMorePatienceWithDisks = 30;
// A daemon that was stopped or starved has not seen its openers hang meanwhile.
constexpr Nanoseconds kLongestObservedStep = 100ms;
constexpr Nanoseconds kFirstRetry = 250us;
constexpr Nanoseconds kLongestRetry = 30s;
constexpr Nanoseconds kPatienceWithFailures = 100ms;
constexpr Nanoseconds kIdleOpenerLife = 10s;

// On a busy machine a thread may be slow only because it gets no CPU.
bool is_runnable(Tid tid) {
  return task_state_in(read_kernel_file(fmt::format("/proc/self/task/{}/stat", raw(tid)))) == 'R';
}

}  // namespace

// The pool's mutex guards what is not atomic.
class OpenerJob {
 public:
  std::shared_ptr<OpenerPool> pool;
  Lane lane{};
  Urgency urgency{};
  std::function<void()> work;

  std::atomic<bool> is_answered = false;
  bool is_late = false;
  bool is_running = false;
  std::string failure;
  std::optional<MonotonicTime> first_failed;
  MonotonicTime not_before{};
};

class OpenerPool : public std::enable_shared_from_this<OpenerPool> {
 public:
  explicit OpenerPool(Nanoseconds patience) : patience_(patience) {
    if (!answered) throw errno_error("cannot make an event descriptor");
  }

  void add(const std::shared_ptr<OpenerJob>& job) {
    const std::lock_guard lock(mutex_);
    crew_for(job->urgency).queue.push_back(job);
    staff(job->urgency);
  }

  void supervise() {
    const std::lock_guard lock(mutex_);
    const MonotonicTime now = monotonic_now();
    if (now - observed_ >= Openers::kSupervision) {
      const Nanoseconds step = std::min(now - std::exchange(observed_, now), kLongestObservedStep);
      for (Attempt& attempt : attempts_) observe(attempt, step);
    }
    staff(Urgency::kUrgent);
    staff(Urgency::kBackground);
  }

  bool is_late(OpenerJob& job) {
    const std::lock_guard lock(mutex_);
    const auto lane = lanes_.find(job.lane);
    const bool cannot_start = crew_for(job.urgency).is_starved ||
                              (lane != lanes_.end() && lane->second.stuck == kMostInALane);
    job.is_late |= !job.is_running && cannot_start;
    return job.is_late;
  }

  std::string failure_of(const OpenerJob& job) {
    const std::lock_guard lock(mutex_);
    return job.failure;
  }

  bool has_urgent_work() {
    const std::lock_guard lock(mutex_);
    return healthy(Urgency::kUrgent) > 0 || std::ranges::any_of(urgent_.queue, [](auto& queued) {
             const auto job = queued.lock();
             return job && !job->is_late;
           });
  }

  void stop_waiting() {
    const std::lock_guard lock(mutex_);
    for (Attempt& attempt : attempts_)
      attempt.job->is_late |= attempt.job->urgency == Urgency::kUrgent;
    for (const auto& queued : urgent_.queue) {
      if (const auto job = queued.lock()) job->is_late = true;
    }
  }

  std::size_t stuck_threads() {
    const std::lock_guard lock(mutex_);
    return count_stuck();
  }

  void close() {
    std::unique_lock lock(mutex_);
    is_closing_ = true;
    for (Crew* crew : {&urgent_, &background_}) crew->has_work.notify_all();
    while (!thread_ended_.wait_for(lock, Openers::kSupervision,
                                   [this] { return threads_ == count_stuck(); })) {
      lock.unlock();
      supervise();
      lock.lock();
    }
  }

  const Fd answered{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> signals_answers = false;

 private:
  // The threads of one urgency.
  struct Crew {
    std::deque<std::weak_ptr<OpenerJob>> queue;
    std::condition_variable has_work;
    std::size_t idle = 0;
    bool is_starved = false;  // all of its threads are stuck, and no more can be had
  };
  struct LaneLoad {
    std::size_t running = 0;
    std::size_t stuck = 0;
    std::deque<std::weak_ptr<OpenerJob>> parked;  // while the lane is full
  };
  // A job that a thread is working on.
  struct Attempt {
    OpenerJob* job;
    Tid thread;
    clockid_t cpu_clock;
    MonotonicTime began = monotonic_now();
    Nanoseconds waited{};
    Nanoseconds cpu_time{};
    bool is_stuck = false;
  };

  Crew& crew_for(Urgency urgency) { return urgency == Urgency::kUrgent ? urgent_ : background_; }

  std::size_t count_stuck() const {
    return static_cast<std::size_t>(std::ranges::count(attempts_, true, &Attempt::is_stuck));
  }

  std::size_t healthy(Urgency urgency, MonotonicTime begun_after = {}) const {
    return static_cast<std::size_t>(std::ranges::count_if(attempts_, [&](const Attempt& attempt) {
      return attempt.job->urgency == urgency && !attempt.is_stuck && attempt.began > begun_after;
    }));
  }

  void observe(Attempt& attempt, Nanoseconds step) {
    if (attempt.is_stuck) return;
    const Lane lane = attempt.job->lane;
    LaneLoad& load = lanes_.at(lane);
    Nanoseconds patience = load.stuck > 0 ? kPatienceInALateLane : patience_;
    attempt.waited += step;
    if (attempt.job->urgency == Urgency::kBackground) {
      const Nanoseconds cpu_time = read_clock(attempt.cpu_clock);
      if (std::exchange(attempt.cpu_time, cpu_time) != cpu_time) attempt.waited = 0ns;
      if (lane.kind == Lane::Kind::kDevice && major(lane.number) != 0)
        patience *= kTimesMorePatienceWithDisks;
    }
    if (attempt.waited < patience || is_runnable(attempt.thread)) return;
    attempt.is_stuck = attempt.job->is_late = true;
    ++load.stuck;
  }

  // The first job that may start now. `next_retry` is moved back to when another may.
  auto find_work(Urgency urgency, MonotonicTime& next_retry) {
    auto& queue = crew_for(urgency).queue;
    if (urgency == Urgency::kBackground && healthy(urgency) >= kBackgroundAtOnce)
      return queue.end();
    const MonotonicTime now = monotonic_now();
    for (auto next = queue.begin(); next != queue.end();) {
      const auto job = next->lock();
      if (job && job->not_before > now) {
        next_retry = std::min(next_retry, job->not_before);
        ++next;
        continue;
      }
      if (job) {
        const auto lane = lanes_.find(job->lane);
        if (lane == lanes_.end() || lane->second.running < kMostInALane) return next;
        lane->second.parked.push_back(job);
      }
      next = queue.erase(next);
    }
    return queue.end();
  }

  // A thread has left the lane: one job may take its place, or all if it was the last.
  void unpark(LaneLoad& load) {
    for (bool is_enough = false; !is_enough && !load.parked.empty(); load.parked.pop_front()) {
      const auto job = load.parked.front().lock();
      if (job) crew_for(job->urgency).queue.push_back(job);
      is_enough = job && load.running > 0;
    }
  }

  // Urgent work is quick as a rule, so one thread does it all until a job takes longer.
  void staff(Urgency urgency) {
    Crew& crew = crew_for(urgency);
    MonotonicTime unused{};
    if (is_closing_ || find_work(urgency, unused) == crew.queue.end()) return;
    if (urgency == Urgency::kUrgent &&
        healthy(urgency, monotonic_now() - Openers::kSupervision) > 0)
      return;
    if (crew.idle > 0) return crew.has_work.notify_one();
    crew.is_starved = !start_thread(urgency) && healthy(urgency) == 0;
  }

  bool start_thread(Urgency urgency) {
    if (threads_ == kMostOpeners) return false;
    try {
      std::thread([self = shared_from_this(), urgency] { self->serve(urgency); }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++threads_;
    ++crew_for(urgency).idle;
    return true;
  }

  void serve(Urgency urgency) {
    // A thread inherits the raised priority of the one that drains the rings.
    if (urgency == Urgency::kBackground)
      ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), usual_priority_);
    Crew& crew = crew_for(urgency);
    std::unique_lock lock(mutex_);
    for (MonotonicTime worked = monotonic_now(); !is_closing_;) {
      MonotonicTime wake_at = worked + kIdleOpenerLife;
      if (const auto next = find_work(urgency, wake_at); next != crew.queue.end()) {
        std::shared_ptr<OpenerJob> job = next->lock();
        crew.queue.erase(next);
        if (job) try_once(job, lock);
        worked = monotonic_now();
      } else if (monotonic_now() < worked + kIdleOpenerLife) {
        crew.has_work.wait_for(lock, wake_at - monotonic_now());
      } else {
        break;
      }
    }
    --crew.idle;
    --threads_;
    thread_ended_.notify_all();
  }

  void try_once(const std::shared_ptr<OpenerJob>& job, std::unique_lock<std::mutex>& lock) {
    Crew& crew = crew_for(job->urgency);
    clockid_t clock{};
    ::pthread_getcpuclockid(::pthread_self(), &clock);
    const auto attempt = attempts_.insert(attempts_.end(), {job.get(), Tid{::gettid()}, clock});
    LaneLoad& load = lanes_[job->lane];
    ++load.running;
    --crew.idle;
    job->is_running = true;

    lock.unlock();
    std::optional<std::string> failure;
    try {
      job->work();
      job->work = nullptr;  // what it holds is closed on this thread
    } catch (const std::exception& error) {
      failure = error.what();
    }
    lock.lock();

    job->is_running = crew.is_starved = false;
    ++crew.idle;
    if (attempt->is_stuck) --load.stuck;
    --load.running;
    unpark(load);
    if (load.running == 0) lanes_.erase(job->lane);
    attempts_.erase(attempt);
    if (failure) {
      const MonotonicTime now = monotonic_now();
      if (!job->first_failed) job->first_failed = now;
      const Nanoseconds failing_for = now - *job->first_failed;
      job->not_before = now + std::clamp(failing_for / 2, kFirstRetry, kLongestRetry);
      job->is_late |= failing_for > kPatienceWithFailures;
      job->failure = std::move(*failure);
      crew.queue.push_back(job);
    } else {
      job->is_answered = true;
      if (signals_answers) ::eventfd_write(answered.get(), 1);
    }
  }

  const Nanoseconds patience_;
  const int usual_priority_ = ::getpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()));

  std::mutex mutex_;
  std::condition_variable thread_ended_;
  Crew urgent_;
  Crew background_;
  std::list<Attempt> attempts_;
  std::map<Lane, LaneLoad> lanes_;
  std::size_t threads_ = 0;
  MonotonicTime observed_ = monotonic_now();
  bool is_closing_ = false;
};

bool Question::is_answered() const { return !job_ || job_->is_answered; }

bool Question::is_settled() const { return is_answered() || job_->pool->is_late(*job_); }

std::string Question::failure() const { return job_ ? job_->pool->failure_of(*job_) : ""; }

Openers::Openers(Nanoseconds patience) : pool_(std::make_shared<OpenerPool>(patience)) {}

Openers::~Openers() { pool_->close(); }

std::shared_ptr<OpenerJob> Openers::enqueue(Lane lane, Urgency urgency,
                                            std::function<void()> work) {
  auto job = std::make_shared<OpenerJob>();
  job->pool = pool_;
  job->lane = lane;
  job->urgency = urgency;
  job->work = std::move(work);
  pool_->add(job);
  return job;
}

void Openers::supervise() {
  eventfd_t count = 0;
  ::eventfd_read(fd(), &count);
  pool_->supervise();
}

bool Openers::has_urgent_work() const { return pool_->has_urgent_work(); }

void Openers::stop_waiting() { pool_->stop_waiting(); }

std::size_t Openers::stuck_threads() const { return pool_->stuck_threads(); }

void Openers::signal_answers(bool on) { pool_->signals_answers = on; }

int Openers::fd() const { return pool_->answered.get(); }

void Openers::wait_until(const std::function<bool()>& is_done) {
  for (signal_answers(true); !is_done(); supervise()) {
    pollfd watched{fd(), POLLIN, 0};
    ::poll(&watched, 1, static_cast<int>(kSupervision.count()));
  }
}

}  // namespace opsample
