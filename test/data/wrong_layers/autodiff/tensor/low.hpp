// Breaks the order of folders on purpose, to show that test/project/layers.cmake notices.
#include "../graph/high.hpp"
