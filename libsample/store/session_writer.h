#pragma once

#include <memory>
#include <string>

#include "libsample/store/rows.h"
#include "libsample/store/session_directory.h"

namespace opsample {

class Database;

// Within a transaction of the caller's.
void write_rows(const Database& database, const Batch& batch);

// Writes `current.db`. Its user holds the folder's lock.
class SessionWriter {
 public:
  // Migrates a session of an older format.
  explicit SessionWriter(const SessionDirectory& directory);
  SessionWriter(const SessionWriter&) = delete;
  SessionWriter& operator=(const SessionWriter&) = delete;
  ~SessionWriter();

  LastIds last_ids() const;
  bool has_samples() const;
  // For ageing.
  const Database& database() const { return *database_; }

  // All of the batch is stored, or none of it.
  void write(const Batch& batch);
  // Brings the totals up to date, so that a flat report need not read the counts.
  void roll_up();
  // Empties the session in one transaction; readers see all of it or none.
  void reset();

  enum class IfTaken { kRefuse, kReplace };
  // Moves the session to NAME.db, a single file that opens from read-only media, and leaves this
  // one empty. Whenever the process is killed, the samples are in exactly one of the two. If it
  // throws, nothing has moved.
  void move_to(const std::string& name, IfTaken if_taken);

 private:
  const SessionDirectory& directory_;
  std::unique_ptr<Database> database_;
  bool began_blank_ = false;
  bool is_saved_ = false;  // and has yet to be emptied
};

}  // namespace opsample
