// TensorFlow's functions, and the ops that call them: If, Case, While and PartitionedCall.
#pragma once

#include "exporter.hpp"
#include "importer.hpp"

namespace symgrad::detail {

/// An attr of a While that stands for a Scan, which TensorFlow ignores. It lists the first of the loop values that are
/// stacks, the one after the last, and whether they are filled from their ends.
inline constexpr const char* scan_attr = "_symgrad_scan";

NodeData& import_if(Importer& importer, PendingNode& node);
NodeData& import_case(Importer& importer, PendingNode& node);
NodeData& import_while(Importer& importer, PendingNode& node);
NodeData& import_call(Importer& importer, PendingNode& node);

/// The nodes of the functions that `callers` name, and of those that these name in turn.
std::vector<const proto::NodeDef*> nodes_called_by(const Importer& importer,
                                                   std::vector<const proto::NodeDef*> callers);

void lower_if(Exporter& exporter, NodeData& node);
void lower_while(Exporter& exporter, NodeData& node);
void lower_scan(Exporter& exporter, NodeData& node);

/// The names under which a function refers to the outputs of that op, or none if all are "output".
std::vector<std::string_view> output_names(std::string_view op);

}  // namespace symgrad::detail
