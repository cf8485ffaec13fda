#include "../../autodiff/loops/map_functions.hpp"
#include "map_structs.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

SYMGRAD_MAP(Less, Comparison<Numbers>) {
  static auto apply(auto x, auto y) { return x < y; }
};

SYMGRAD_MAP(LessEqual, Comparison<Numbers>) {
  static auto apply(auto x, auto y) { return x <= y; }
};

SYMGRAD_MAP(Greater, Comparison<Numbers>) {
  static auto apply(auto x, auto y) { return x > y; }
};

SYMGRAD_MAP(GreaterEqual, Comparison<Numbers>) {
  static auto apply(auto x, auto y) { return x >= y; }
};

SYMGRAD_MAP(Equal, Comparison<AllDTypes>) {
  static auto apply(auto x, auto y) { return x == y; }
};

SYMGRAD_MAP(NotEqual, Comparison<AllDTypes>) {
  static auto apply(auto x, auto y) { return x != y; }
};

SYMGRAD_MAP(LogicalAnd, Binary<Bools>) {
  static constexpr auto arguments = "x: bool, y: bool -> z: bool";
  static auto apply(auto x, auto y) { return x & y; }
};

SYMGRAD_MAP(LogicalOr, Binary<Bools>) {
  static constexpr auto arguments = "x: bool, y: bool -> z: bool";
  static auto apply(auto x, auto y) { return x | y; }
};

SYMGRAD_MAP(LogicalNot, Unary<Bools>) {
  static constexpr auto arguments = "x: bool -> y: bool";
  static auto apply(auto x) { return x ^ decltype(x)(1); }
};

SYMGRAD_MAP(SelectV2, Ternary<AllDTypes>) {
  static constexpr auto algebra = MapAlgebra::choice;
  static constexpr auto arguments = "condition: bool, t: T, e: T -> output: T";
  static constexpr bool on_scalars = true;
  static constexpr bool takes_condition = true;
  static auto apply(Bool condition, auto then, auto otherwise) { return condition != 0 ? then : otherwise; }
  static auto apply(loops::Traced<bool> condition, auto then, auto otherwise) {
    return select(condition, then, otherwise);
  }
};

// A float beyond an integer's range becomes the nearest integer, and NaN becomes 0, on every processor.
template <class To, class From>
To convert(From x) {
  if constexpr (std::floating_point<From> && std::signed_integral<To>) {
    constexpr auto limit = -static_cast<From>(std::numeric_limits<To>::min());
    const From inside = x > -limit && x < limit ? x : 0;
    return x >= limit ? std::numeric_limits<To>::max() : x <= -limit ? std::numeric_limits<To>::min() : To(inside);
  } else if constexpr (std::floating_point<From> && std::same_as<To, std::uint8_t>) {
    return static_cast<To>(convert<std::int32_t>(x));
  } else {
    return static_cast<To>(x);
  }
}

template <class To, class From>
loops::Traced<To> convert(loops::Traced<From> x) {
  using In = loops::Traced<From>;
  using Out = loops::Traced<To>;
  if constexpr (std::same_as<From, bool>) {
    return select(x, Out(1), Out(0));
  } else if constexpr (std::same_as<To, bool>) {
    return x != In(0);
  } else if constexpr (std::same_as<To, std::uint8_t>) {
    return Out::of((convert<std::int32_t>(x) & loops::Traced<std::int32_t>(0xFF)).id);
  } else if constexpr (std::floating_point<From> && std::signed_integral<To>) {
    // The instruction gives the least integer for all that is out of range.
    const auto is_number = x <= In(std::numeric_limits<From>::infinity());
    const Out whole = only_where(is_number, Out::make(loops::Primitive::convert, x));
    return select(x >= In(-static_cast<From>(std::numeric_limits<To>::min())), Out(std::numeric_limits<To>::max()),
                  whole);
  } else {
    return Out::make(loops::Primitive::convert, x);
  }
}

template <class From, class To>
struct Cast {
  using In = std::conditional_t<std::same_as<From, bool>, Bool, From>;
  using Out = std::conditional_t<std::same_as<To, bool>, Bool, To>;

  static void loop(const MapInstruction& /*op*/, const MapSlot* slots, std::byte* results, std::int64_t count) {
    const MapSlot in = slots[0];
    Out* to = reinterpret_cast<Out*>(results);
    for (std::int64_t i = 0; i < count; i += map_lanes) {
      const In* from = in.at<In>(i);
      SYMGRAD_INDEPENDENT
      for (int lane = 0; lane < map_lanes; ++lane) to[i + lane] = convert<To>(from[lane]);
    }
  }
  static Word scalar(const MapInstruction& /*op*/, Word x, Word /*y*/, Word /*z*/) {
    return to_word<Out>(convert<To>(from_word<In>(x)));
  }
  static int trace(const MapInstruction& /*op*/, const int* in) {
    return convert<To>(loops::Traced<From>::of(in[0])).id;
  }
};

MapInstruction cast_between(DType from, DType to) {
  return with_element(from, [&]<class From>(From) {
    return with_element(to, []<class To>(To) {
      return MapInstruction{"Cast", Cast<From, To>::loop, Cast<From, To>::scalar, Cast<From, To>::trace};
    });
  });
}

}  // namespace

template <>
const LogicOps& kernel_table<LogicOps, simd::isa>() {
  static constexpr LogicOps table = {SYMGRAD_MAPS_ABOVE(VectorFunctions), cast_between};
  return table;
}

}  // namespace symgrad::detail
