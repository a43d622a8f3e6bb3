#include "slurm/gres.hpp"

#include <array>

#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

using DeviceKind = GresDevice::Kind;

/// Each type of GPU with its count, in the order in which the types first come.
using GpuCounts = std::vector<std::pair<std::string, int>>;

/// Each entry is "NAME[:TYPE][:no_consume][:COUNT]", and sinfo adds "(S:0-1)".
GpuCounts parse_gres(std::string_view gres) {
    GpuCounts counts;
    for (const std::string& entry : split(lowercase(gres), ',')) {
        Strings parts = split(entry.substr(0, entry.find('(')), ':');
        std::erase(parts, "no_consume");
        if (parts.empty() || parts.front() != "gpu") continue;
        const auto count = parse_number(parts.back());
        const std::string type = parts.size() > (count ? 2U : 1U) ? parts[1] : "";
        auto* known = find_first(counts, [&](const auto& other) { return other.first == type; });
        (known == nullptr ? counts.emplace_back(type, 0) : *known).second += count.value_or(1) % 1024;
    }
    return counts;
}

int total_of(const GpuCounts& counts) {
    int total = 0;
    for (const auto& of_one_type : counts) total += of_one_type.second;
    return total;
}

bool applies_to(const SlurmLine& line, const std::string& node) {
    return !line.contains("nodename") || contains(expand_hostlist(line.at("nodename")), node);
}

/// A node's own setting beats the global one, wherever it stands.
std::string detection_for(const std::vector<SlurmLine>& own_lines) {
    std::string detection;
    for (const SlurmLine& line : own_lines) {
        if (line.contains("autodetect") && (detection.empty() || line.contains("nodename")))
            detection = lowercase(line.at("autodetect"));
    }
    return detection;
}

/// The node's Gres= in slurm.conf. A node takes what the last NodeName=DEFAULT before it set. A dynamic node has none.
std::optional<GpuCounts> declared_for(const std::vector<SlurmLine>& slurm_conf, const std::string& node) {
    std::string by_default;
    for (const SlurmLine& line : slurm_conf) {
        if (!line.contains("nodename")) continue;
        const std::string gres = line.contains("gres") ? line.at("gres") : by_default;
        if (equal_ignoring_case(line.at("nodename"), "default")) {
            by_default = gres;
        } else if (applies_to(line, node)) {
            return parse_gres(gres);
        }
    }
    return std::nullopt;
}

/// One GPU, by all of its files. An NVIDIA GPU may list its /dev/dri files too, and a MIG slice its GPU's file.
GresDevice device_with(const Strings& files, const std::string& type) {
    GresDevice device{DeviceKind::unknown, -1, type};
    bool is_slice = false;
    for (const std::string& file : files) {
        const std::string name = Path(file).filename();
        const auto minor =
            name.starts_with("nvidia") ? parse_number(name.substr(std::string_view("nvidia").size())) : std::nullopt;
        device.minor = minor.value_or(device.minor);
        is_slice = is_slice || name.starts_with("nvidia-cap");
        const auto is_in = [&](const char* part) { return mentions(file, part); };
        if (has_any(std::array{"/dev/dri/", "/dev/kfd", "/dev/accel", "/dev/neuron"}, is_in))
            device.kind = DeviceKind::other_vendor;
    }
    if (device.minor >= 0) device.kind = DeviceKind::whole;
    if (is_slice) device.kind = DeviceKind::slice;
    return device;
}

std::vector<GresDevice> devices_in(const std::vector<SlurmLine>& own_lines) {
    std::vector<GresDevice> devices;
    for (const SlurmLine& line : own_lines) {
        if (lowercase(text_of(line, "name")) != "gpu") continue;
        const std::string type = lowercase(text_of(line, "type"));
        if (line.contains("multiplefiles"))
            devices.push_back(device_with(expand_hostlist(line.at("multiplefiles")), type));
        for (const std::string& file : expand_hostlist(text_of(line, "file") + "," + text_of(line, "files")))
            devices.push_back(device_with({file}, type));
    }
    return devices;
}

/// Slurm goes through the node's Gres= type by type, and takes that many of the listed devices of each.
std::vector<GresDevice> as_declared(std::vector<GresDevice> listed, const GpuCounts& declared) {
    std::vector<GresDevice> devices;
    for (const auto& [type, count] : declared) {
        for (int i = 0; i < count; ++i) {
            const auto next = std::find_if(listed.begin(), listed.end(), [&type = type](auto& device) {
                return type.empty() || device.type == type;
            });
            devices.push_back(next == listed.end() ? GresDevice() : *next);
            devices.back().type = type;
            if (next != listed.end()) listed.erase(next);
        }
    }
    return devices;
}

NodeGres::Vendor vendor_of(const std::vector<GresDevice>& listed, const std::vector<SlurmLine>& own_lines,
                           const std::string& detection) {
    using Vendor = NodeGres::Vendor;
    const auto lists = [&](DeviceKind kind) {
        return has_any(listed, [&](auto& device) { return device.kind == kind; });
    };
    const auto has_flag = [&](const char* flag) {
        return has_any(own_lines,
                       [&](const SlurmLine& line) { return mentions(lowercase(text_of(line, "flags")), flag); });
    };
    if (lists(DeviceKind::whole) || lists(DeviceKind::slice)) return Vendor::nvidia;
    if (lists(DeviceKind::other_vendor) || contains(Strings{"rsmi", "oneapi", "nrt"}, detection)) return Vendor::other;
    if ((has_flag("amd_gpu_env") || has_flag("intel_gpu_env")) && !has_flag("nvidia_gpu_env")) return Vendor::other;
    return detection == "nvml" || detection == "nvidia" ? Vendor::nvidia : Vendor::unknown;
}

}  // namespace

NodeGres read_node_gres(const std::vector<SlurmLine>& slurm_conf, const std::vector<SlurmLine>& gres_conf,
                        const std::string& node) {
    using Order = Numbering::Order;
    std::vector<SlurmLine> lines = gres_conf;
    std::erase_if(lines, [&](const SlurmLine& line) { return !applies_to(line, node); });
    const std::string detection = detection_for(lines);
    const std::vector<GresDevice> listed = devices_in(lines);
    const auto declared = declared_for(slurm_conf, node);

    NodeGres gres{.numbering = {}, .vendor = vendor_of(listed, lines, detection)};
    Numbering& numbering = gres.numbering;
    numbering.devices = declared && !declared->empty() ? as_declared(listed, *declared) : listed;
    if (detection == "nvml") {
        numbering.order = Order::by_bus;
    } else if (detection == "nvidia") {
        numbering.order = Order::by_minor;
    } else if (detection.empty() || detection == "off") {
        numbering.order = listed.empty() ? Order::unknown : Order::as_listed;
    }
    // Slurm numbers nothing unless each GPU has a file, so it must then have had its Gres= from elsewhere.
    const bool lacks_a_file =
        has_any(numbering.devices, [](auto& device) { return device.kind == DeviceKind::no_file; });
    if (numbering.order == Order::as_listed && (!declared || declared->empty() || lacks_a_file)) {
        numbering.devices = listed;
        if (has_any(listed, [&](auto& device) { return device.type != listed.front().type; }))
            numbering.doubt = "the node has several types of GPU, and slurm.conf does not give their order";
    }
    return gres;
}

int count_declared_gpus(const std::vector<SlurmLine>& slurm_conf, const std::string& node) {
    return total_of(declared_for(slurm_conf, node).value_or(GpuCounts()));
}

int count_gpus(std::string_view gres) {
    return total_of(parse_gres(gres));
}

}  // namespace gpuenv
