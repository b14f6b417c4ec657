// Nearly all of its time is in a standard algorithm that is inlined into one line.
#include <cstdio>
#include <numeric>
#include <vector>

#include "burn.h"

SEPARATE double score(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);  // line:call
}

int main() {
  const std::vector<double> a(20000, 1.5);
  const std::vector<double> b(20000, 2.5);
  double sum = 0;
  for (const double until = cpu_ms() + 400; cpu_ms() < until;) {
    for (int i = 0; i < 200; ++i) sum += score(a, b);
  }
  std::printf("%g\n", sum);
}
