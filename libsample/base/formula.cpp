#include "libsample/base/formula.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

class Expression {
 public:
  Expression(std::string_view text, const Variables& variables)
      : rest_(text), variables_(variables) {}

  double sum() {
    double value = product();
    while (const char sign = take_any_of("+-")) value += sign == '+' ? product() : -product();
    return value;
  }

 private:
  double product() {
    double value = factor();
    while (const char sign = take_any_of("*/"))
      value = sign == '*' ? value * factor() : value / factor();
    return value;
  }

  double factor() {
    if (take_any_of("(") != 0) {
      const double value = sum();
      take_any_of(")");
      return value;
    }
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" +-*/()"));
    rest_.remove_prefix(word.size());
    if (const auto number = parse_integer<int>(word)) return *number;
    const auto variable = variables_.find(word);
    if (variable == variables_.end()) throw Error("a formula has the unknown name '{}'", word);
    return variable->second;
  }

  char take_any_of(std::string_view signs) {
    rest_ = trim(rest_);
    if (rest_.empty() || signs.find(rest_.front()) == std::string_view::npos) return 0;
    return std::exchange(rest_, rest_.substr(1)).front();
  }

  std::string_view rest_;
  const Variables& variables_;
};

}  // namespace

void evaluate(std::string_view assignments, Variables& variables) {
  for (const std::string_view assignment : split(assignments, ';')) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string_view::npos) continue;
    const double value = Expression(assignment.substr(equals + 1), variables).sum();
    variables[std::string(trim(assignment.substr(0, equals)))] = value;
  }
}

}  // namespace opsample
