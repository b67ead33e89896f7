#include <ctime>
#include <string>

namespace {
volatile unsigned long sink;

template <typename Work> __attribute__((noinline)) int repeat(Work work) {
    while (std::clock() < CLOCKS_PER_SEC / 4)
        work(1000000);
    return 0;
}
} // namespace

namespace shapes {
template <typename T> struct Grid {
    __attribute__((noinline)) void operator<<(T count) const {
        for (T i = 0; i < count; i++)
            sink += i;
    }
};

__attribute__((noinline)) std::string draw(const Grid<long> &grid) {
    return std::to_string(repeat([&](int count) { grid << count; }));
}
} // namespace shapes

int main() {
    return shapes::draw({}) != "0";
}
