// It writes files in the current folder. With the argument "mpi", it runs only the part for several ranks.
#include "check.hpp"

int main(int argc, char** argv) {
  using namespace program;
  if (argc > 1 && std::string_view(argv[1]) == "mpi") {
#ifdef WITH_MPI
    use_mpi();
#endif
  } else {
    for (const auto use :
         {use_tensors, use_graphs, use_sessions, use_elementwise_ops, use_array_ops, use_network_ops, use_gradients,
          use_layers, use_optimizers, use_custom_ops, use_files, use_debugger, use_xtensor}) {
      use();
    }
  }
  std::printf("%d of %d checks passed\n", checks - failures, checks);
  return checks > 0 && failures == 0 ? 0 : 1;
}
