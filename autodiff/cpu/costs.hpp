// The thresholds by which work is cut, joined and shared. Costs are rough nanoseconds on one core.
//
// They are constants, never measured at run time: the cuts decide the order of sums, and so the bits of results.
#pragma once

#include <cstdint>

namespace symgrad::detail::costs {

// Constant folding.

/// Elements. A larger result stays an op, since a constant lives as long as its plan.
inline constexpr std::int64_t most_folded_elements = 1 << 16;

// 16-bit floats.

/// Elements. A smaller 16-bit operand keeps its own cast to float32, even if its readers could widen it.
inline constexpr std::int64_t most_widened_elements = 1024;
/// Views. How many of them a rule looks through to find the cast that makes its operand.
inline constexpr int most_views_of_cast = 4;

// Tapes.

/// Ops. A shorter run stays nodes, so that it gets all the rules of `simplify`.
inline constexpr std::size_t least_tape_ops = 1000;
/// Distinct ops (by type, dtype and attrs) in one tape. Each new op is compared with all of them.
inline constexpr std::int64_t most_tape_kinds = 128;
/// Nanoseconds for each element. A costlier op with a constant operand stays a node.
inline constexpr double most_taped_constant_cost = 1;

// Rewrites of broadcasts and sums.

/// Elements. Up to this size a map or a sum stays as it was written, since another op would cost more than it saves.
inline constexpr std::int64_t most_unarranged_elements = 4096;
/// Elements. If a broadcast operand is constant along a shorter run, loop overhead dominates.
inline constexpr std::int64_t least_row_elements = 64;
/// How often each element of a broadcast operand must be used for work on that operand to count as free.
inline constexpr std::int64_t least_repeats = 16;

// The scheduler.

/// Bytes. Each tile has its own copy of a sum over rows, so a larger one gets a phase of its own, split by output.
inline constexpr std::int64_t most_summed_bytes = 16 << 10;
/// Bytes. Each tile reads all of a product's right operand. A larger one is better split between the threads, so that
/// each part stays in one core's cache.
inline constexpr std::int64_t most_shared_operand_bytes = 512 << 10;
/// Inputs. Two steps that both have more stay in separate groups: in one, all terms of a long sum would be live at
/// once.
inline constexpr int most_joined_inputs = 32;
/// Steps. How far back the search goes for producers that must move with a step into an earlier row phase.
inline constexpr int most_moved_steps = 4;

// Regions.

/// Nodes. A larger region would spill its values from the registers, or the interpreter's from the cache.
inline constexpr std::int64_t most_region_nodes = 96;
/// Nodes. A larger tree of inlined nodes is stored, so that copies of it stay few.
inline constexpr int most_inlined_nodes = 24;
/// Nanoseconds for each byte of a value: four cheap ops. Each reader computes such a value again instead of loading it.
inline constexpr double most_repeated_byte_cost = 0.021;
/// Regions that read one value. Only so many are tried as siblings of the next, which keeps compiling linear.
inline constexpr std::size_t most_sibling_depths = 8;
/// Borders between pieces, in one region. Each may cut its space into more boxes, and each box has its own code.
inline constexpr int most_borders = 16;
/// Elements. A shorter run is not worth a peeled prologue that aligns its stores.
inline constexpr std::int64_t least_aligned_run = 256;

// The tiles of a nest.

/// Elements. Enough to hide the call of the kernel, and few enough to share out between threads.
inline constexpr std::int64_t tile_elements = 8192;
/// Terms that go through one accumulator, after which a float32 sum is still accurate to about 1e-6.
inline constexpr std::int64_t most_chained_terms = 64;
/// Rows that one iteration takes together if they share operands, and the most terms for which the registers suffice.
inline constexpr int joined_rows = 4;
inline constexpr std::int64_t most_joined_row_terms = 32;
/// Elements, and nanoseconds for each. Rows this short and costly are bound by latency, so they are interleaved too.
inline constexpr std::int64_t most_latency_bound_row = 16;
inline constexpr double least_latency_bound_cost = 0.2;
/// Nanoseconds to call the kernel for a tile, to start a row in it, and to reduce across the lanes at the end of a
/// row's reduction.
inline constexpr double tile_cost = 15;
inline constexpr double row_cost = 1;
inline constexpr double fold_cost = 2;
/// Nanoseconds to load or store a byte that is in the cache.
inline constexpr double accessed_byte_cost = 0.008;
/// Nanoseconds to copy an element between a strided array and a buffer.
inline constexpr double buffered_element_cost = 0.35;
/// Nanoseconds for that copy if the array is a narrow matrix, which is transposed by shuffles.
inline constexpr double narrow_element_cost = 0.08;
/// Nanoseconds to start the copies of a tile and call its kernel.
inline constexpr double buffered_tile_cost = 40;
/// Vectorising along an axis before the last two must win by this factor, since it reads the arrays several times.
inline constexpr double outer_lanes_factor = 1.5;

// Serial kernels.

/// Elements. A value of up to this size may be held as scalars. A larger product is faster on vectors, call included.
inline constexpr std::int64_t most_small_elements = 36;
/// Elements. Up to this size scalars beat a vector that goes through memory, whatever the op.
inline constexpr std::int64_t most_tiny_elements = 4;
/// Multiplications in a product or a factorisation that is fully unrolled.
inline constexpr std::int64_t most_unrolled_products = 256;
/// Nanoseconds, at the speed of vectors. A costlier map on a small value is worth moving its scalars through memory.
inline constexpr double most_scalar_map_cost = 4;
/// Nanoseconds for an op on scalars, and for calling an op's own kernel.
inline constexpr double scalar_op_cost = 0.3;
inline constexpr double call_cost = 15;
/// Nanoseconds. A loop with a costlier step is split by rows or, failing that, shares each step between threads.
inline constexpr double most_serial_step_cost = 15'000;
/// Nanoseconds, for one step on the rows of one task. Fewer rows would spend too much of it on calls.
inline constexpr double least_split_step_cost = 1000;
/// Nanoseconds for each element of a vector. A map this costly is worth moving out of a scan, to be vectorised across
/// its steps.
inline constexpr double least_moved_map_cost = 0.12;
/// Steps. A shorter loop would spend more on starting that map and its sum.
inline constexpr std::int64_t least_steps_to_move_maps = 32;
/// The factor by which a value must be larger than a part of it for the part to be stacked, or added, by itself.
inline constexpr std::int64_t least_whole_to_part = 8;

// The stacks of a loop.

/// Elements of a row. A step whose rows are all this short computes its cheap maps again in the backward pass.
inline constexpr std::int64_t most_recomputed_row = 16;
/// Nanoseconds for each element of such a map: a sum, a product or a selection.
inline constexpr double most_recomputed_cost = 0.07;

// A row in each lane.

/// Rows. Fewer are as fast as scalars.
inline constexpr std::int64_t least_lane_rows = 4;
/// Rows. Fewer small factorisations are not worth the code, or the time to emit it.
inline constexpr std::int64_t least_preferred_lane_rows = 8;
/// Elements of a row, each of which gets its own code: for one op, for a view or a join, and on average over the ops.
inline constexpr std::int64_t most_lane_elements = 64;
inline constexpr std::int64_t most_moved_lane_elements = 4096;
inline constexpr std::int64_t most_mean_lane_elements = 16;
/// Views, concatenations, reductions and products, each of which would end a region. With fewer, regions do as well.
inline constexpr std::int64_t least_lane_cuts = 6;
/// Reductions within a row. With this many, a region would spend most of its time reducing across lanes.
inline constexpr std::int64_t least_lane_folds = 2;
/// Ops. With no more than this for each such reduction, wider rows pay too.
inline constexpr std::int64_t most_lane_ops_per_fold = 40;
/// Rows. A `Lanes` node with up to this many is inlined into the serial kernel around it.
inline constexpr std::int64_t most_inlined_lane_rows = 64;
/// Elements. The buffers of one block of rows stay in the L1 cache up to this size.
inline constexpr std::int64_t lane_block_elements = 3072;
/// What an op costs in a lane, as a share of its cost on a scalar.
inline constexpr double lane_share = 0.2;

// The tiles of a row phase.

/// Nanoseconds. A cheaper tile is not worth handing to a thread.
inline constexpr double least_tile_cost = 5000;
/// Nanoseconds, for the average stage on one tile. Calling a stage costs a tenth of this.
inline constexpr double least_stage_cost = 500;
/// Nanoseconds, for the average stage on one tile. With a few tiles of costlier stages, a row phase would leave threads
/// idle that separate phases could use.
inline constexpr double huge_stage_cost = 200'000;
/// Tiles. With fewer than this, `huge_stage_cost` applies.
inline constexpr std::int64_t least_huge_tiles = 4;
/// Bytes. The values that one tile computes stay in the cache up to this size.
inline constexpr double cached_tile_bytes = 192 << 10;
/// Bytes. What every tile reads in full, such as weights, stays in the L2 cache up to this size.
inline constexpr double cached_whole_bytes = 576 << 10;
/// Rows. A product reuses its other operand once for each row, so it is slow on shorter tiles.
inline constexpr double least_tile_rows = 16;
/// Rows. Cutting a batch in two saves two threads a barrier after each step, which is worth shorter products.
inline constexpr double least_half_rows = 4;
/// Tiles. Enough to share out evenly. More are made only so that each fits in the cache.
inline constexpr double wanted_tiles = 64;
/// Tiles. Fewer are made equal. From this many on, their length is a power of two, which suits the kernels.
inline constexpr std::int64_t least_rounded_tiles = 8;
/// Bytes. The partial sums of all chunks should still be in the cache when they are added up.
inline constexpr double cached_partial_bytes = 256 << 10;
/// Chunks. At least this many are made even if the partial sums are large, since a chunk runs on one thread.
inline constexpr std::int64_t least_chunks = 8;
/// Tiles. A chunk adds its tiles' sums one by one, which loses accuracy.
inline constexpr std::int64_t most_tiles_per_chunk = 64;
/// Nanoseconds to add one element of a partial sum.
inline constexpr double partial_sum_cost = 0.1;

// Tasks and phases.

/// Nanoseconds. A stage is not cut into cheaper tasks, since claiming them would take too much of their time.
inline constexpr double least_task_cost = 4000;
/// Tasks of one stage, or parts of one task. Enough to share out evenly between many threads.
inline constexpr double most_tasks = 128;
/// Nanoseconds. A cheaper phase runs on the caller: waking a thread and moving data to its cache would cost more.
inline constexpr double least_shared_cost = 7000;
/// Nanoseconds. A phase also runs on the caller if the tasks beside its longest one cost less than this together.
inline constexpr double least_offloaded_cost = least_shared_cost / 4;
/// Nanoseconds, for a job on one tile. When a few tiles advance together, a cheaper job is not shared between threads.
inline constexpr double least_spread_cost = 10'000;

}  // namespace symgrad::detail::costs
