#include "opctl/operf/remote_recording.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/store/image_copies.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"
#include "libsample/store/session_writer.h"
#include "opctl/operf/ssh_link.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

void run_tar(std::vector<std::string> arguments, std::string_view what) {
  arguments.insert(arguments.begin(), "tar");
  const CapturedRun run = run_and_capture(arguments);
  if (run.status != 0) throw Error("cannot unpack {}: {}", what, split(run.errors, '\n').front());
}

std::string find_release(const RemoteRecording& recording, const std::string& machine) {
  std::string place = recording.release.value_or(
      environment("XDG_DATA_HOME").value_or(environment("HOME").value_or("") + "/.local/share") +
      "/opsample/releases");
  const std::string pattern = fmt::format("opsample-*-linux-{}.tar*", machine);
  if (open_regular(place)) {
    if (glob_matches("opsample-*-linux-*", base_name(place)) && !path_matches(pattern, place))
      throw Error("{} is {}, and {} is for another architecture", recording.host, machine, place);
    return place;
  }
  std::vector<std::string> names = list_directory(place);
  std::erase_if(names, [&](const std::string& name) { return !glob_matches(pattern, name); });
  if (names.empty()) {
    throw Error(
        "{0} has no operf on its PATH, and {1} has no release for {2}; make one with "
        "`scripts/make-release {2}`, and put it there or give it as --release=FILE",
        recording.host, place, machine);
  }
  return place + "/" + std::ranges::max(names, [](const std::string& a, const std::string& b) {
           return ::strverscmp(a.c_str(), b.c_str()) < 0;
         });
}

// Only what records, and without xz, which a board may lack.
void copy_programs(const SshLink& link, const RemoteRecording& recording) {
  const std::string release = fs::absolute(find_release(recording, link.machine()));
  notice(fmt::format("copying the programs of {} to {}", release, recording.host));
  const std::string folder = link.local_folder() + "/release";
  fs::create_directory(folder);
  run_tar({"-xf", release, "-C", folder, "--strip-components=1"}, release);
  if (!open_regular(folder + "/bin/operf"))
    throw Error("{} is no release of opsample; make one with scripts/make-release", release);
  run_tar({"-chf", folder + ".tar", "-C", folder, "bin/operf", "libexec"}, release);
  if (link.run(R"(cd "$0" && tar -xof -)", {}, open_regular(folder + ".tar"), {}) != 0)
    throw Error("cannot copy the programs to {}:{}; make room there", recording.host,
                link.folder());
}

// The folder that it is now in. Start-up files may print before the tar file, so a line marks it.
std::optional<std::string> fetch_session(const SshLink& link, const std::string& host) {
  constexpr int kHasNoSession = 3;
  constexpr std::string_view kMark = "opsample-session\n";
  const std::string folder = link.local_folder() + "/session";
  const Fd packed = open_at(AT_FDCWD, folder + ".tar", O_RDWR | O_CREAT, 0600);
  if (!packed) throw errno_error("cannot write {}.tar", folder);
  const int status =
      link.run(R"(cd "$0" || exit; rm -f pid; [ -f session/current.db ] || exit 3; )"
               R"(echo opsample-session; cd session && tar -cf - current.db* images)",
               {}, open_at(AT_FDCWD, "/dev/null", O_RDONLY), packed);
  if (status == kHasNoSession) return std::nullopt;
  std::string start(1 << 16, '\0');
  read_at(packed, 0, start);
  if (status != 0 || start.find(kMark) == std::string::npos) {
    throw Error(
        "the connection to {} was lost, and the recording with it; the profiler there stops by "
        "itself. Record again",
        host);
  }
  fs::create_directory(folder);
  Child tar({"tar", "-xf", "-", "-C", folder, "--no-same-owner", "--no-same-permissions"}, [&] {
    ::lseek(packed.get(), static_cast<off_t>(start.find(kMark) + kMark.size()), SEEK_SET);
    ::dup2(packed.get(), STDIN_FILENO);
  });
  if (tar.start() != 0 || tar.wait().status != 0)
    throw Error("cannot unpack the session in {}; make room there, or set TMPDIR", folder);
  // The other machine must not be able to name files of this one.
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink() || !(entry.is_regular_file() || entry.is_directory()))
      throw Error("{} sent a session with links or devices in it; check its operf", host);
  }
  return folder;
}

void copy_into(const SessionDirectory& directory, const std::string& from,
               const std::string& name) {
  const Fd source = open_regular(from);
  const Fd copy = directory.create(name + ".tmp", O_WRONLY | O_TRUNC);
  copy_contents(source, copy, directory.shown_path(name));
  copy_times(source, copy);
}

void install_session(const std::string& folder, const SessionDirectory& directory) {
  const std::string whole = folder + "/whole.db";
  write_file(whole, "");
  SessionReader(session_path(folder, kCurrentSession)).copy_to(whole, true);
  directory.create_session_files();
  const std::string images(kImagesFolder);
  for (const std::string& file : list_directory(fs::path(folder) / images)) {
    const std::string name = fs::path(images) / file;
    if (directory.open(name)) continue;
    copy_into(directory, fs::path(folder) / name, name);
    directory.rename(name + ".tmp", name);
  }
  const std::string current = session_file_name(kCurrentSession);
  copy_into(directory, whole, current);
  if (SessionWriter old(directory); old.has_samples())
    old.move_to(std::string(kPreviousSession), SessionWriter::IfTaken::kReplace);
  directory.remove(current + "-wal");
  directory.remove(current + "-shm");
  directory.rename(current + ".tmp", current);
}

}  // namespace

RecordingResult record_remotely(const RemoteRecording& recording) {
  const SessionDirectory directory = SessionDirectory::prepare(recording.directory);
  const Fd lock = directory.try_lock();
  if (!lock)
    throw Error("a profiler is recording in {}; stop it, or give another --session-dir",
                recording.directory);
  const SshLink link(recording.host);
  const bool brings_programs = !link.has_operf() || recording.release;
  if (brings_programs) copy_programs(link, recording);
  std::vector<std::string> words{brings_programs ? link.folder() + "/bin/operf" : "operf",
                                 "--session-dir=" + link.folder() + "/session"};
  std::ranges::copy(recording.arguments, std::back_inserter(words));
  const int status = link.run(
      fmt::format(R"(echo $$ >"$0/pid"; export {}=1; exec "$@")", kRemoteVariable), words, {}, {});
  const auto folder = fetch_session(link, recording.host);
  if (!folder) return {status != 0 ? status : kExitFailure, false, false};
  install_session(*folder, directory);
  const std::string session = session_path(recording.directory, kCurrentSession);
  notice(
      fmt::format("the session is in {}; if the programs there are stripped, give the reports "
                  "-p FOLDER with the unstripped ones",
                  session));
  return {status, summarize(SessionReader(session)).samples > 0};
}

}  // namespace opsample
