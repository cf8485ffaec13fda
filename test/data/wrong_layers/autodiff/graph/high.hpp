// See ../tensor/low.hpp.
