#include "gpu/drivers.hpp"

#include <array>
#include <span>

namespace gpuenv {
namespace {

struct DriverFloor {
    Version from;
    int driver;
};

constexpr auto cuda_floors = std::to_array<DriverFloor>({{{6, 5}, 340},
                                                         {{7, 0}, 346},
                                                         {{7, 5}, 352},
                                                         {{8, 0}, 367},
                                                         {{9, 0}, 384},
                                                         {{9, 1}, 390},
                                                         {{9, 2}, 396},
                                                         {{10, 0}, 410},
                                                         {{10, 1}, 418},
                                                         {{10, 2}, 440},
                                                         {{11, 0}, 450},
                                                         {{12, 0}, 525},
                                                         {{13, 0}, 580}});

constexpr auto ptx_floors = std::to_array<DriverFloor>(
    {{{6, 0}, 384}, {{6, 1}, 390}, {{6, 2}, 396}, {{6, 3}, 410}, {{6, 4}, 418}, {{6, 5}, 440}, {{7, 0}, 450},
     {{7, 1}, 455}, {{7, 2}, 460}, {{7, 3}, 465}, {{7, 4}, 470}, {{7, 5}, 495}, {{7, 6}, 510}, {{7, 7}, 515},
     {{7, 8}, 520}, {{8, 0}, 525}, {{8, 1}, 530}, {{8, 2}, 535}, {{8, 3}, 545}, {{8, 4}, 550}, {{8, 5}, 555},
     {{8, 6}, 565}, {{8, 7}, 570}, {{8, 8}, 575}, {{9, 0}, 580}, {{9, 1}, 590}});

int floor_in(std::span<const DriverFloor> floors, const Version& version) {
    int driver = 0;
    for (const DriverFloor& floor : floors) driver = floor.from <= version ? floor.driver : driver;
    return driver;
}

}  // namespace

int driver_for_cuda(const Version& cuda) {
    return floor_in(cuda_floors, cuda);
}

int driver_for_ptx(const Version& ptx) {
    return floor_in(ptx_floors, ptx);
}

Version ptx_of_cuda(const Version& cuda) {
    // 12.6 kept the PTX of 12.5.
    return {cuda.major - 4, cuda.major == 12 && cuda.minor > 5 ? cuda.minor - 1 : cuda.minor};
}

int newest_cuda_major(const Version& driver) {
    int major = 0;
    for (const DriverFloor& floor : cuda_floors) major = floor.driver <= driver.major ? floor.from.major : major;
    return major;
}

}  // namespace gpuenv
