// A plugin for PluginHost.java, with C++ names and exceptions.
#include <stdexcept>

static volatile unsigned long sink;

namespace geometry {
template <typename Number> struct Grid {
    __attribute__((noinline)) Number operator()(Number rounds) const {
        for (Number i = 0; i < rounds; i++)
            sink = sink * 31 + i;
        if (sink != 1)
            throw std::range_error("off the grid");
        return rounds;
    }
};

namespace {
__attribute__((noinline)) void survey(const Grid<int> &grid, int rounds) {
    try {
        sink += grid(rounds);
    } catch (const std::range_error &) {
        sink++;
    }
}
} // namespace
} // namespace geometry

extern "C" void plugin_work() {
    geometry::survey(geometry::Grid<int>(), 20000);
    sink++;
}
