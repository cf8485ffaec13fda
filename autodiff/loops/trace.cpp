#include "trace.hpp"

namespace symgrad::detail::loops {
namespace {

thread_local Tracer* current_tracer = nullptr;

}  // namespace

Tracer::Tracer() { current_tracer = this; }

Tracer::~Tracer() { current_tracer = nullptr; }

int record(Primitive primitive, DType dtype, int a, int b, int c, std::int64_t immediate) {
  return current_tracer->record(primitive, dtype, {a, b, c}, immediate);
}

}  // namespace symgrad::detail::loops
