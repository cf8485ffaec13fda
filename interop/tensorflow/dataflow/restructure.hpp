// Turns TensorFlow 1's branches and loops into the If, Case and While of TensorFlow 2, which the importer knows.
#pragma once

#include "../../import_options.hpp"
#include "../node_index.hpp"

namespace symgrad::detail {

/// An op of restructured files. Its outputs are its inputs, of any types.
inline constexpr const char* pass_op = "_Pass";

/// An attr of a constant on whose value the restructured file relies, so that it cannot be fed.
inline constexpr const char* settling_attr = "_symgrad_settles";

/// Rewrites `file` for an import with these options, or returns none if it has no such control flow. Values outside of
/// branches and loops keep their names, as do all constants. A constant predicate leaves only the branch it selects.
std::optional<proto::GraphDef> restructured(const proto::GraphDef& file, const ImportOptions& options,
                                            Location location);

}  // namespace symgrad::detail
