// The sweep's own code in each of those ways, so that a few seconds on a GPU show which is fastest.
#include "device/march.cuh"
#include "sweep_choices.hpp"

namespace gpuenv::device {

template <u32 threads, u32 cells, bool is_streaming>
struct ChosenShape : BlockShape<threads, cells> {
    static __device__ Cell load(const Cell* place) {
        return is_streaming ? same_bits<Cell>(__ldcs(reinterpret_cast<const ulonglong2*>(place))) : *place;
    }
    static __device__ void store(Cell* place, Cell cell) {
        if (is_streaming) return __stcs(reinterpret_cast<ulonglong2*>(place), {cell.low, cell.high});
        *place = cell;
    }
};

#define GPUENV_SWEEP_KERNEL(threads, cells, is_streaming)                                                             \
    extern "C" __global__ void __launch_bounds__(threads)                                                             \
        sweep_##threads##_##cells##_##is_streaming(Cell* memory, Pattern pattern, Mismatches* mismatches, u32 pass) { \
        using Shape = ChosenShape<threads, cells, (is_streaming) != 0>;                                               \
        if (pass == 0) fill_block<Shape>(memory, pattern);                                                            \
        if (pass == 1) verify_block<Shape, true>(memory, pattern, mismatches);                                        \
        if (pass == 2) verify_block<Shape, false>(memory, pattern, mismatches);                                       \
    }
GPUENV_SWEEP_CHOICES(GPUENV_SWEEP_KERNEL)

}  // namespace gpuenv::device
