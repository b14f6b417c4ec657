#include "libsample/control/messages.h"

#include <sstream>

#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/serialization/string.hpp>

#include "libsample/base/error.h"

namespace opsample {
namespace {

constexpr std::uint32_t kProtocolVersion = 3;

// Boost allocates whatever length a message claims for a string or a vector, so lengths pass
// through here, where they are checked first.
template <class Archive>
class Fields {
 public:
  explicit Fields(Archive& archive) : archive_(archive) {}

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }

 private:
  template <class Container>
  void transfer_size(Container& container) {
    std::uint64_t size = container.size();
    archive_& size;
    if (size > kLargestMessage / sizeof(container[0])) throw Error("a length is out of range");
    container.resize(size);
  }

  template <class T>
    requires std::is_scalar_v<T>
  void transfer(T& value) {
    auto number = static_cast<std::int64_t>(value);
    archive_& number;
    value = static_cast<T>(number);
  }

  void transfer(Nanoseconds& span) {
    std::int64_t count = span.count();
    archive_& count;
    span = Nanoseconds(count);
  }

  void transfer(std::string& text) {
    transfer_size(text);
    archive_& boost::serialization::make_array(text.data(), text.size());
  }

  template <class T>
  void transfer(std::vector<T>& items) {
    transfer_size(items);
    for (T& item : items) transfer(item);
  }

  void transfer(Launch& m) {
    (*this)(m.directory, m.settings, m.target, m.sample_at_once, m.background, m.keep_previous,
            m.command, m.per_task, m.heap_socket, m.import_file, m.image_folders);
  }
  void transfer(Request& m) {
    (*this)(m.action, m.launch, m.name, m.command_user_time, m.command_system_time);
  }
  void transfer(EventStatus& m) {
    (*this)(m.name, m.period, m.frequency, m.kernel, m.user, m.is_of_waits, m.is_of_heap,
            m.is_of_operations);
  }
  void transfer(HeapStatus& m) { (*this)(m.address, m.processes, m.samples); }
  void transfer(UnwinderShares& m) { (*this)(m.kernel, m.daemon, m.shed, m.compared, m.differing); }
  void transfer(Status& m) {
    (*this)(m.pid, m.sampling, m.settings, m.events, m.cpus, m.samples, m.idle, m.lost, m.uptime,
            m.cpu_time, m.resident_bytes, m.store_error, m.unanswered_files, m.has_own_code,
            m.unwound, m.why_no_bpf, m.heap);
  }
  void transfer(Reply& m) { (*this)(m.error, m.notices, m.status, m.saved, m.is_restriction); }

  Archive& archive_;
};

constexpr unsigned kArchiveFlags = boost::archive::no_header | boost::archive::no_codecvt;

template <class Message>
std::string encode_message(Message message) {
  std::ostringstream stream;
  boost::archive::binary_oarchive archive(stream, kArchiveFlags);
  std::uint32_t version = kProtocolVersion;
  Fields{archive}(version, message);
  return stream.str();
}

template <class Message>
Message decode_message(const std::string& bytes) {
  std::uint32_t version = 0;
  Message message;
  try {
    std::istringstream stream(bytes);
    boost::archive::binary_iarchive archive(stream, kArchiveFlags);
    Fields{archive}(version);
    if (version == kProtocolVersion) Fields{archive}(message);
  } catch (const std::exception& error) {
    throw Error("a control message is garbled: {}", error.what());
  }
  if (version != kProtocolVersion) {
    throw Error(
        "the daemon is from another release of opsample; end it with `pkill -TERM opsampled`, "
        "which keeps its samples, and start it again");
  }
  return message;
}

}  // namespace

std::string encode(const Request& request) { return encode_message(request); }
std::string encode(const Reply& reply) { return encode_message(reply); }
Request decode_request(const std::string& bytes) { return decode_message<Request>(bytes); }
Reply decode_reply(const std::string& bytes) { return decode_message<Reply>(bytes); }

}  // namespace opsample
