#include "slurm/gres.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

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

/// Slurm numbers the GPUs type by type, in the order of the node's Gres= in slurm.conf.
void sort_by_type(std::vector<SlurmLine>& gpu_lines, const std::vector<SlurmLine>& slurm_conf,
                  const std::string& node) {
    std::string declared;
    for (const SlurmLine& line : slurm_conf) {
        const bool is_default = equal_ignoring_case(text_of(line, "nodename"), "default") && declared.empty();
        if (line.contains("gres") && (is_default || applies_to(line, node))) declared = lowercase(line.at("gres"));
    }
    const auto place = [&](const SlurmLine& line) {
        return declared.find("gpu:" + lowercase(text_of(line, "type")) + ":");
    };
    std::stable_sort(gpu_lines.begin(), gpu_lines.end(),
                     [&](auto& left, auto& right) { return place(left) < place(right); });
}

}  // namespace

NodeGres read_node_gres(const std::vector<SlurmLine>& slurm_conf, const std::vector<SlurmLine>& gres_conf,
                        const std::string& node) {
    std::vector<SlurmLine> lines = gres_conf;
    std::erase_if(lines, [&](const SlurmLine& line) { return !applies_to(line, node); });
    const std::string detection = detection_for(lines);
    std::erase_if(lines, [](const SlurmLine& line) { return lowercase(text_of(line, "name")) != "gpu"; });
    sort_by_type(lines, slurm_conf, node);

    NodeGres gres;
    gres.is_other_vendor = detection == "rsmi" || detection == "oneapi" || detection == "nrt";
    if (detection == "nvml") gres.numbering.sorting = Numbering::Sorting::by_bus;
    if (detection == "nvidia") gres.numbering.sorting = Numbering::Sorting::by_minor;
    bool all_named = true;
    for (const SlurmLine& line : lines) {
        gres.lists_slices = gres.lists_slices || line.contains("multiplefiles");
        const std::string files = text_of(line, "file") + "," + text_of(line, "files");
        gres.is_other_vendor = gres.is_other_vendor || mentions(files + text_of(line, "multiplefiles"), "/dev/dri/");
        for (const std::string& file : expand_hostlist(files)) {
            const auto minor = parse_number(number_after(Path(file).filename().native(), "nvidia"));
            all_named = all_named && minor;
            gres.numbering.minors.push_back(minor.value_or(0));
        }
    }
    if (!all_named || gres.lists_slices) gres.numbering.minors.clear();
    return gres;
}

int count_gpus(std::string_view gres) {
    int count = 0;
    for (const std::string& entry : split(gres, ',')) {
        const Strings parts = split(entry.substr(0, entry.find('(')), ':');
        if (!parts.empty() && parts.front() == "gpu") count += parse_number(parts.back()).value_or(1) % 65536;
    }
    return count;
}

}  // namespace gpuenv
