#include "probe/inventory.hpp"

#include <fmt/format.h>

#include <array>

#include "base/files.hpp"

namespace gpuenv::probe {
namespace {

using Text = std::array<char, 128>;
constexpr unsigned text_size = sizeof(Text) - 1;

void identify(const Nvml& nvml, FoundGpu& target) {
    Text text{};
    nvml.must(nvml.nvmlDeviceGetUUID, target.own, text.data(), text_size);
    target.gpu.uuid = text.data();
    if (nvml.can(nvml.nvmlDeviceGetName, target.own, text.data(), text_size)) target.gpu.name = text.data();
}

void add_slices(const Nvml& nvml, const FoundGpu& board, std::vector<FoundGpu>& slices) {
    unsigned most = 0;
    if (!nvml.can(nvml.nvmlDeviceGetMaxMigDeviceCount, board.board, &most)) return;
    for (unsigned index = 0; index < most; ++index) {
        FoundGpu slice = board;
        if (!nvml.can(nvml.nvmlDeviceGetMigDeviceHandleByIndex, board.board, index, &slice.own)) continue;
        identify(nvml, slice);
        slices.push_back(slice);
    }
}

}  // namespace

Inventory list_with_nvml(const Nvml& nvml, const std::function<void()>& before_each) {
    unsigned count = 0;
    nvml.must(nvml.nvmlDeviceGetCount, &count);
    Inventory inventory;
    for (unsigned index = 0; index < count; ++index) {
        before_each();
        FoundGpu target{{std::to_string(index)}};
        try {
            nvml.must(nvml.nvmlDeviceGetHandleByIndex, index, &target.board);
            target.own = target.board;
            unsigned minor = 0;
            if (nvml.can(nvml.nvmlDeviceGetMinorNumber, target.board, &minor)) target.minor = static_cast<int>(minor);
            nvmlPciInfo_t pci{};
            if (nvml.can(nvml.nvmlDeviceGetPciInfo, target.board, &pci)) target.gpu.bus = short_bus(pci.busId);
            identify(nvml, target);
            unsigned mode = NVML_DEVICE_MIG_DISABLE;
            unsigned pending = 0;
            target.is_divided =
                nvml.can(nvml.nvmlDeviceGetMigMode, target.board, &mode, &pending) && mode == NVML_DEVICE_MIG_ENABLE;
            add_slices(nvml, target, inventory.slices);
        } catch (const StopCheck& stop) {
            // Whatever the error is, the driver counts a GPU that it cannot show.
            target.problem = CheckOutcome{.status = Status::failed,
                                          .message = stop.what(),
                                          .cause = stop.cause() == Reason::own_hardware ? stop.cause() : Reason::other};
        }
        inventory.boards.push_back(target);
    }
    return inventory;
}

void read_nameplate(const Nvml& nvml, FoundGpu& target) {
    const auto read = [&](const auto& function) -> std::string {
        Text text{};
        return nvml.can(function, target.board, text.data(), text_size) ? text.data() : "";
    };
    target.gpu.serial = read(nvml.nvmlDeviceGetSerial);
    target.gpu.part_number = read(nvml.nvmlDeviceGetBoardPartNumber);
    target.gpu.vbios = read(nvml.nvmlDeviceGetVbiosVersion);
}

Inventory list_from_kernel() {
    Inventory inventory;
    for (const Path& directory : matching_entries("/proc/driver/nvidia/gpus", "*")) {
        FoundGpu& target = inventory.boards.emplace_back();
        target.gpu = {.label = std::to_string(inventory.boards.size() - 1),
                      .bus = short_bus(directory.filename().native())};
        for (const std::string& line : split(read_if_possible(directory / "information"), '\n')) {
            if (line.starts_with("Model:")) target.gpu.name = trimmed(line.substr(line.find(':') + 1));
            if (line.starts_with("Device Minor:")) target.minor = parse_number(words(line).back());
        }
    }
    return inventory;
}

Strings list_divided_boards(const Inventory& from_nvml, const Inventory& from_kernel) {
    Strings buses;
    for (const FoundGpu& board : from_nvml.boards) {
        if (board.is_divided) buses.push_back(board.gpu.bus);
    }
    for (const FoundGpu& board : from_kernel.boards) {
        if (!board.minor || contains(buses, board.gpu.bus)) continue;
        if (!matching_entries(fmt::format("/proc/driver/nvidia/capabilities/gpu{}/mig", *board.minor), "gi*").empty())
            buses.push_back(board.gpu.bus);
    }
    return buses;
}

std::vector<FoundGpu> list_with_cuda(const Cuda& cuda) {
    int count = 0;
    cuda.must(cuda.cuDeviceGetCount, &count);
    std::vector<FoundGpu> targets;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        CUdevice device = 0;
        CUuuid uuid{};
        Text name{};
        Text bus{};
        cuda.must(cuda.cuDeviceGet, &device, ordinal);
        cuda.must(cuda.cuDeviceGetUuid_v2, &uuid, device);
        cuda.must(cuda.cuDeviceGetName, name.data(), static_cast<int>(text_size), device);
        cuda.must(cuda.cuDeviceGetPCIBusId, bus.data(), static_cast<int>(text_size), device);
        std::string text = "GPU";
        for (int i = 0; i < 16; ++i) {
            const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
            text += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
        }
        targets.push_back(
            {.gpu = {.label = std::to_string(ordinal), .uuid = text, .name = name.data(), .bus = short_bus(bus.data())},
             .ordinal = ordinal});
    }
    return targets;
}

}  // namespace gpuenv::probe
