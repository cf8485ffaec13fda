// Needs protobuf, so it shows that the package brings its private dependencies to the linker.
#include <symgrad/symgrad.hpp>

int main() {
  symgrad::write_graph_def("empty.pb", symgrad::GraphDef());
  return symgrad::read_graph_def("empty.pb").nodes().empty() ? 0 : 1;
}
