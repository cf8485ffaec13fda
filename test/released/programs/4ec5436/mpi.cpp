// Data-parallel training, on two ranks.
#ifdef WITH_MPI
#include <symgrad/mpi.hpp>

#include "check.hpp"

namespace program {

void use_mpi() {
  const sg::mpi::World world;
  expect(world.size() == 2 && world.sum(world.rank() + 1) == 3);

  sg::Graph graph;
  const sg::Variable w = graph.variable<double>("w", {}, sg::init::constant(10));
  const sg::Output loss = w * (4 * world.rank() + 4);
  sg::GradientDescent descent({1});
  sg::mpi::DataParallel even(world, descent);
  sg::mpi::DataParallel weighted(world, descent, {.weight = 2 * world.rank() + 1});
  const sg::mpi::DataParallel second(world, descent, sg::mpi::DataParallelOptions{world.rank()});
  const sg::Operation steps[] = {even.minimize(loss), weighted.minimize(loss, {w}),
                                 descent.apply_gradients(second.average(descent.compute_gradients(loss)))};

  sg::Session session(graph, {.threads = 1});
  world.on_first_rank([&] { session.initialize_variables(); });
  world.broadcast_variables(session);
  for (const sg::Operation& step : steps) session.run({}, {}, {step});
  expect(session.read(w), {10 - 6 - 7 - 8});
  expect(world.bytes_sent() > 0);

  const auto fail_first = [&] { world.on_first_rank([] { throw sg::NotFound("on purpose"); }); };
  world.rank() == 0 ? expect_error<sg::NotFound>(fail_first) : expect_error<sg::mpi::RankFailed>(fail_first);
}

}  // namespace program
#endif
