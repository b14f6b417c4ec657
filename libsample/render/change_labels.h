#pragma once

#include "libsample/compare/comparison.h"
#include "libsample/render/document.h"

namespace opsample {

// How changes are written, in text and in JSON or CSV.

std::string difference_label(const Change& change, Unit unit);  // "+250 ms"
std::string percent_change_label(const Change& change);         // "+25.0%", "new", "gone"
// "1.00 s -> 1.25 s, +250 ms (+25.0%) *"
std::string change_label(const Change& change, Unit unit);
// What the marks mean for this event.
std::string_view noise_label(const ComparedEvent& event);

// A document about the new side, whose events say what the old one had.
Document comparison_document(const Comparison& comparison);

struct ChangeKeys {
  std::string_view samples, weight, old_samples, old_weight, percent, significant;
};
inline constexpr ChangeKeys kOwnChange{"samples",    "weight",         "old_samples",
                                       "old_weight", "change_percent", "significant"};
inline constexpr ChangeKeys kInclusiveChange{"inclusive_samples",        "inclusive_weight",
                                             "old_inclusive_samples",    "old_inclusive_weight",
                                             "inclusive_change_percent", "inclusive_significant"};
inline constexpr ChangeKeys kInlinedChange{"inlined_samples",        "inlined_weight",
                                           "old_inlined_samples",    "old_inlined_weight",
                                           "inlined_change_percent", "inlined_significant"};

void add_change(Fields& fields, const Change& change, const ComparedEvent& event,
                const ChangeKeys& keys = kOwnChange);

}  // namespace opsample
