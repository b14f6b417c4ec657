#include "daemon/control/import_session.h"

#include "daemon/recording.h"
#include "daemon/sources/image_names.h"
#include "daemon/sources/import/group_reads.h"
#include "daemon/sources/import/imported_images.h"
#include "daemon/sources/live/proc_files.h"
#include "libsample/base/byte_reader.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr std::size_t kMostHeldRecords = 1 << 20;
// Nothing is lost while a file waits, and a slow disk must not change the result.
constexpr auto kPatienceWithFiles = std::chrono::minutes(1);

Recording::Setup setup_for(const PerfSurvey& survey, const ImportedImages& images,
                           const Launch& launch, const Settings& settings,
                           std::set<std::string>& missed_files) {
  const std::string& machine = survey.description().run.machine;
  return {survey.description(),
          {images.tracking_rules(), machine.empty() ? this_machine() : machine,
           settings.callgraph == 0 ? kDeepestStack : settings.callgraph, images.kernel_functions(),
           settings.images},
          images.kernel_symbols(),
          launch.keep_previous,
          {},
          [&missed_files](const Image& image) {
            if (ImportedImages::was_missed(image)) missed_files.insert(image.row.path);
          }};
}

std::string describe_missed_files(const std::set<std::string>& paths) {
  const std::size_t others = paths.size() - 1;
  return fmt::format(
      "warning: found no file with the recorded build ID for {}{}, so stacks may be cut there; "
      "import again with --image-path=DIR",
      *paths.begin(), others == 0 ? "" : " and " + counted(others, "other"));
}

class Importer {
 public:
  Importer(const SessionDirectory& directory, const Launch& launch, const Settings& settings)
      : name_(launch.target),
        file_(launch.import_file),
        survey_(file_, name_),
        images_(survey_, settings.vmlinux != kNoVmlinux, launch.image_folders, openers_),
        recording_(directory, images_,
                   setup_for(survey_, images_, launch, settings, missed_files_)) {
    pipeline_.begin_at(survey_.first_sample());
    pipeline_.set_wall_offset(survey_.wall_offset());
    pipeline_.set_sampling(true);
  }

  Reply run() {
    const auto damage = file_.for_each_record([this](std::string_view bytes) { read(bytes); });
    for (const auto& [tid, samples] : survey_.timeless_samples())
      add_timeless_samples(tid, latest_);
    advance(latest_);
    if (lost_in_all_ > lost_in_records_)
      pipeline_.counter().add(Lost{.samples = lost_in_all_ - lost_in_records_});
    pipeline_.close_slice();

    std::string error;
    recording_.ask_for_names();
    openers_.wait_until([this] { return recording_.has_names(); });
    recording_.flush(true, [&](const CommitQueue::Outcome& outcome) { error = outcome.error; });
    recording_.wait_for_store();
    Reply reply{.error = error, .status = recording_.status()};
    if (has_group_reads_) {
      reply.notices.emplace_back(
          "only a group's leader took samples (:S), so what its members counted is charged where "
          "the leader's samples fell");
    }
    if (!missed_files_.empty()) reply.notices.push_back(describe_missed_files(missed_files_));
    if (damage)
      reply.notices.push_back(
          fmt::format("warning: {} breaks off {}; what comes before is imported", name_, *damage));
    return reply;
  }

 private:
  void advance(MonotonicTime horizon) {
    openers_.wait_until([&] {
      recording_.advance(horizon);
      return !pipeline_.is_paused();
    });
  }

  void read(std::string_view bytes) {
    // perf empties its rings in rounds, and no record is older than the end of the round before
    // last.
    if (ByteReader(bytes).read<perf_event_header>().type == kRoundEndRecord ||
        pipeline_.held_records() >= next_forced_round_) {
      advance(std::exchange(end_of_last_round_, latest_));
      if (pipeline_.is_commit_due()) {
        recording_.wait_for_store();  // a file, unlike a ring, can wait for the disk
        recording_.commit();
      }
      next_forced_round_ = pipeline_.held_records() + kMostHeldRecords;
    }
    auto decoded = survey_.events().decode(bytes);
    if (!decoded || decoded->extras.has_no_time || !complete(decoded->record)) return;
    Record& record = decoded->record;
    // A record without a time stands where the file has it.
    if (record.time == MonotonicTime{}) record.time = has_seen_sample_ ? latest_ : MonotonicTime{};
    record.time = std::min(record.time, survey_.last_sample());
    latest_ = std::max(latest_, record.time);
    if (auto* sample = std::get_if<Sample>(&record.body)) return add_sample(*sample, *decoded);
    if (const auto* exited = std::get_if<Exited>(&record.body))
      add_timeless_samples(exited->tid, record.time);
    if (const auto* forked = std::get_if<Forked>(&record.body))
      return add_fork(*forked, record.time);
    pipeline_.add(std::move(record));
  }

  void add_fork(const Forked& forked, MonotonicTime time) {
    pipeline_.add({time, forked});
    const Pid child = forked.pid;
    if (forked.tid == main_thread_of(child) && forked.inherits_mappings &&
        survey_.has_generated_code())
      pipeline_.add({time, inherit_generated_code(child, images_.generated_code_of(child, time))});
  }

  void add_sample(Sample& sample, PerfEvents::Decoded& decoded) {
    // The BPF program of `perf record --off-cpu` may write these two in the other order.
    const Pid other{raw(sample.tid)};
    if (decoded.is_wrapped_wait && !processes_.contains(sample.pid) && processes_.contains(other)) {
      sample.tid = main_thread_of(sample.pid);
      sample.pid = other;
    }
    if (const auto cookie = decoded.extras.deferred_cookie) {
      const auto* user = survey_.deferred_stack(*cookie);
      sample.stack->asked_for_user = user != nullptr;
      if (user != nullptr) sample.stack->user = *user;
    }
    if (decoded.extras.group_counts.empty()) return pipeline_.add(std::move(decoded.record));
    has_group_reads_ = true;
    for (Sample& member :
         group_reads_.samples_of(sample, decoded.extras.group_counts, *decoded.attr))
      pipeline_.add({decoded.record.time, std::move(member)});
  }

  // At the thread's end, since its mappings are known until then and not for much longer.
  void add_timeless_samples(Tid tid, MonotonicTime time) {
    const auto samples = survey_.timeless_samples().find(tid);
    if (samples == survey_.timeless_samples().end() || !ended_threads_.insert(tid).second) return;
    for (const std::string& bytes : samples->second) {
      if (auto decoded = survey_.events().decode(bytes))
        pipeline_.add({time, std::move(decoded->record.body)});
    }
  }

  // False if the record is to be left out.
  bool complete(Record& record) {
    if (const auto* sample = std::get_if<Sample>(&record.body)) {
      has_seen_sample_ = true;
      if (sample->stack) sample->stack->keep();
    } else if (auto* mapped = std::get_if<Mapped>(&record.body)) {
      images_.identify(*mapped, record.time);
      processes_.insert(mapped->pid);
    } else if (const auto* forked = std::get_if<Forked>(&record.body)) {
      processes_.insert(forked->pid);
    } else if (const auto* lost = std::get_if<Lost>(&record.body)) {
      // At its exit, perf writes each event's whole loss again, in a record without a time.
      const bool is_total = lost->cause == LossCause::kHardware && record.time == MonotonicTime{};
      if (is_total) lost_in_all_ += lost->samples;
      if (lost->cause == LossCause::kRingFull) lost_in_records_ += lost->samples;
      return !is_total;
    }
    return true;
  }

  std::string name_;
  PerfFile file_;
  PerfSurvey survey_;
  Openers openers_{kPatienceWithFiles};
  ImportedImages images_;
  std::set<std::string> missed_files_;
  Recording recording_;
  Pipeline& pipeline_ = recording_.pipeline();
  GroupReads group_reads_{survey_.events()};
  std::set<Tid> ended_threads_;
  std::set<Pid> processes_;
  bool has_group_reads_ = false;

  MonotonicTime latest_{};
  MonotonicTime end_of_last_round_{};
  std::size_t next_forced_round_ = kMostHeldRecords;
  bool has_seen_sample_ = false;
  std::uint64_t lost_in_records_ = 0;
  std::uint64_t lost_in_all_ = 0;
};

}  // namespace

Reply import_session(const SessionDirectory& directory, const Launch& launch,
                     const Settings& settings) {
  return Importer(directory, launch, settings).run();
}

}  // namespace opsample
