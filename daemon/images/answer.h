#pragma once

#include <memory>
#include <optional>
#include <string>

namespace opsample {

class OpenerJob;

// A question that has been put to the Openers. When its last copy goes, so does the question.
class Question {
 public:
  bool is_answered() const;
  // Answered, or so late that nobody should wait any longer. A late answer may still come.
  bool is_settled() const;
  // Why the last try failed. Empty if none has: the file system is simply not answering.
  std::string failure() const;

 protected:
  explicit Question(std::shared_ptr<OpenerJob> job) : job_(std::move(job)) {}

 private:
  std::shared_ptr<OpenerJob> job_;  // null if the answer was known from the start
};

template <class Value>
class Answer : public Question {
 public:
  explicit Answer(Value known)
      : Question(nullptr), value_(std::make_shared<std::optional<Value>>(std::move(known))) {}

  // Null until it has come.
  Value* get() const { return is_answered() ? &value_->value() : nullptr; }

 private:
  friend class Openers;
  Answer(std::shared_ptr<OpenerJob> job, std::shared_ptr<std::optional<Value>> value)
      : Question(std::move(job)), value_(std::move(value)) {}

  std::shared_ptr<std::optional<Value>> value_;
};

}  // namespace opsample
