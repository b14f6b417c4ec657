#include "daemon/control/import_session.h"

#include "daemon/persist/recorder.h"
#include "daemon/pipeline.h"
#include "daemon/sources/import/group_reads.h"
#include "daemon/sources/import/imported_images.h"
#include "daemon/sources/live/proc_files.h"
#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

constexpr std::size_t kMostHeldRecords = 1 << 20;

class Importer {
 public:
  Importer(const SessionDirectory& directory, const Launch& launch, const Settings& settings)
      : name_(launch.target),
        file_(launch.import_file),
        survey_(file_, name_),
        images_(survey_, settings.vmlinux != kNoVmlinux),
        recorder_(directory, launch.keep_previous, images_.kernel_symbols()),
        pipeline_(
            images_.tracking_rules(), recorder_.make_counter(survey_.description(), images_),
            Unwinder(survey_.description().run.machine.empty() ? this_machine()
                                                               : survey_.description().run.machine,
                     settings.callgraph == 0 ? kDeepestStack : settings.callgraph, images_,
                     images_.kernel_functions()),
            settings.images) {
    pipeline_.begin_at(survey_.first_sample());
    pipeline_.set_wall_offset(survey_.wall_offset());
    pipeline_.set_sampling(true);
  }

  Reply run() {
    const auto damage = file_.for_each_record([this](std::string_view bytes) { read(bytes); });
    for (const auto& [tid, samples] : survey_.timeless_samples())
      add_timeless_samples(tid, latest_);
    pipeline_.advance(latest_);
    if (lost_in_all_ > lost_in_records_)
      pipeline_.counter().add(Lost{.samples = lost_in_all_ - lost_in_records_});
    pipeline_.close_slice();

    std::string error;
    recorder_.flush(pipeline_.counter().take_batch(), true,
                    [&](const Recorder::Outcome& outcome) { error = outcome.error; });
    recorder_.wait();
    Reply reply{.error = error, .status = pipeline_.counter().status()};
    if (damage)
      reply.notices.push_back(
          fmt::format("warning: {} breaks off {}; what comes before is imported", name_, *damage));
    return reply;
  }

 private:
  void read(std::string_view bytes) {
    // perf empties its rings in rounds, and no record is older than the end of the round before
    // last.
    if (ByteReader(bytes).read<perf_event_header>().type == kRoundEndRecord ||
        pipeline_.held_records() >= next_forced_round_) {
      if (pipeline_.advance(std::exchange(end_of_last_round_, latest_))) {
        recorder_.wait();  // a file, unlike a ring, can wait for the disk
        recorder_.commit(pipeline_.counter());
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
    pipeline_.add(std::move(record));
  }

  void add_sample(Sample& sample, PerfEvents::Decoded& decoded) {
    if (const auto cookie = decoded.extras.deferred_cookie) {
      const auto* user = survey_.deferred_stack(*cookie);
      sample.stack->asked_for_user = user != nullptr;
      if (user != nullptr) sample.stack->user = *user;
    }
    if (decoded.extras.group_counts.empty()) return pipeline_.add(std::move(decoded.record));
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
      images_.identify(*mapped);
    } else if (const auto* renamed = std::get_if<Renamed>(&record.body)) {
      if (renamed->by_exec) images_.saw_new_program(renamed->pid);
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
  ImportedImages images_;
  Recorder recorder_;
  Pipeline pipeline_;
  GroupReads group_reads_{survey_.events()};
  std::set<Tid> ended_threads_;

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
