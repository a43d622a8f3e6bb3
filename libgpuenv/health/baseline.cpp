#include "health/against_history.hpp"

namespace gpuenv::health {
namespace {

/// A link's speed depends on the slots at its ends and on the CPU's socket, so these are part of the key.
std::string kind_of(const Result& result, const Report& report, std::string_view name) {
    const bool is_about_slot = result.check == "host-link" || result.check == "pcie-width";
    const bool is_about_all = find_check(result.check)->subject == SubjectKind::node;
    Strings slots;
    for (const Gpu& gpu : report.gpus) {
        if (is_about_all || gpu.label == (is_about_slot ? result.subject.gpu : result.subject.peer))
            slots.push_back(gpu.bus);
    }
    const bool is_far = name == "gb_per_s" && result.measure("far_socket") > 0;
    return fmt::format("{} {}{}{}{}", result.check, name, is_far ? " far" : "", slots.empty() ? "" : " ",
                       join(slots, ","));
}

bool names_slot(const std::string& kind, const std::string& bus) {
    return contains(words(kind, ","), bus);
}

bool was_in_slot(const GpuHistory& past, const std::string& bus) {
    return has_any(past.usual, [&](const auto& entry) {
        return (entry.first.starts_with("host-link ") || entry.first.starts_with("pcie-width ")) &&
               names_slot(entry.first, bus);
    });
}

/// The GPU's usual number of NVLinks is then no measure, and nor is that of its siblings.
bool is_beside_mig(const Result& result) {
    return has_any(result.measures, [](const auto& entry) { return entry.first.starts_with(mig_on); });
}

bool is_remembered(const Result& result, const std::string& name) {
    if (name == find_check(result.check)->policy.baseline.measure) return !is_beside_mig(result);
    // The state of the PCIe link tells a slow link from a shared one.
    return name.starts_with("pcie_") || (name.starts_with(links_to) && !name.ends_with(rise_under_load));
}

class Comparison {
public:
    Comparison(const Result& result, const Report& report, const History& history)
        : result_(result),
          rule_(find_check(result.check)->policy.baseline),
          gpu_(report.find_gpu(result.subject.gpu)),
          report_(report),
          history_(history) {}

    [[nodiscard]] std::optional<Result> judge() const {
        const bool is_speed = rule_.share < 1;
        const double now = result_.measure(std::string(rule_.measure));
        const bool has_mig = is_beside_mig(result_);
        auto usual = has_mig ? links_that_mig_leaves() : own(rule_.measure, is_speed ? samples_for_a_speed : 1);
        const bool by_siblings = rule_.with_siblings && !has_mig && now >= usual.value_or(0) * rule_.share;
        if (by_siblings) usual = siblings();
        if (now >= usual.value_or(0) * rule_.share) return std::nullopt;

        const std::string others =
            by_siblings
                ? fmt::format("the other GPUs of this model {}", is_speed ? "reach" : "have")
                : fmt::format("{} usually {}", gpu_ == nullptr ? "it" : "this GPU", is_speed ? "reaches" : "has");
        Result judged = result_;
        judged.message = fmt::format(fmt::runtime(rule_.text), fmt::arg("now", now), fmt::arg("usual", *usual),
                                     fmt::arg("others", others), fmt::arg("found", result_.message));
        if (has_mig) judged.message += ", without those to GPUs in MIG mode";
        const std::string excuse = is_speed ? excuse_for_speed() : "";
        if (!excuse.empty()) judged.message += "; " + excuse;
        // A count may differ from the siblings' by design: a bridge may join some of a node's cards and not others.
        judged.status = rule_.fails && excuse.empty() && (is_speed || !by_siblings) ? Status::failed : Status::warned;
        return judged;
    }

private:
    /// What a user can do must not drain a node.
    [[nodiscard]] std::string excuse_for_speed() const {
        if (gpu_ == nullptr) return "";
        if (may_be_other_traffic()) return "another job may share the PCIe path";
        if (gpu_->is_slice()) return "other jobs share this MIG slice's GPU and its clocks";
        const bool clocks_are_set = report_.measure("throttle", gpu_->label, "clocks_set") > 0;
        return clocks_are_set ? "its application clocks are set, as --gpu-freq does" : "";
    }

    [[nodiscard]] bool may_be_other_traffic() const {
        if (!result_.subject.peer.empty()) return result_.measure("over_nvlink") == 0;
        if (result_.check != "host-link") return false;
        const auto lower = [&](const char* name) {
            return result_.measures.contains(name) && result_.measures.at(name) < own(name, 1).value_or(0);
        };
        return !lower("pcie_lanes") && !lower("pcie_generation");
    }

    [[nodiscard]] std::optional<double> own(std::string_view name, std::size_t needed) const {
        return history_of(history_, history_key(result_.subject, report_))
            .typical(kind_of(result_, report_, name), needed);
    }

    [[nodiscard]] std::optional<double> links_that_mig_leaves() const {
        const std::string key = history_key(result_.subject, report_);
        const GpuHistory& past = history_of(history_, key);
        const std::string start = kind_of(result_, report_, links_to);
        double links = 0;
        for (const auto& [kind, samples] : past.usual) {
            if (kind.starts_with(start) && !result_.measures.contains(mig_on + kind.substr(start.size())))
                links += past.typical(kind, 1).value_or(0);
        }
        return links;
    }

    /// The median over the other GPUs of the same model, as measured now or else as remembered.
    [[nodiscard]] std::optional<double> siblings() const {
        if (gpu_ == nullptr) return std::nullopt;
        std::map<std::string, double> by_uuid;
        for (const auto& [uuid, past] : history_) {
            const auto sample = past.typical(kind_of(result_, report_, rule_.measure), 1);
            if (sample && past.name == gpu_->name) by_uuid[uuid] = *sample;
        }
        for (const Gpu& other : report_.gpus) {
            const double sample = report_.measure(result_.check, other.label, std::string(rule_.measure));
            if (sample > 0 && other.name == gpu_->name) by_uuid[other.uuid] = sample;
        }
        by_uuid.erase(gpu_->uuid);
        std::vector<double> samples;
        samples.reserve(by_uuid.size());
        for (const auto& entry : by_uuid) samples.push_back(entry.second);
        return samples.empty() ? std::optional<double>() : median(samples);
    }

    const Result& result_;
    const Baseline& rule_;
    const Gpu* gpu_;  ///< Null for a port or the node.
    const Report& report_;
    const History& history_;
};

}  // namespace

std::optional<Result> compare_with_baseline(const Result& result, const Report& report, const History& history) {
    if (!result.measures.contains(std::string(find_check(result.check)->policy.baseline.measure))) return std::nullopt;
    auto judged = Comparison(result, report, history).judge();
    return judged && judged->status > result.status ? judged : std::nullopt;
}

std::vector<Result> missing_ports(const Report& report, const History& history) {
    std::vector<Result> missing;
    for (const auto& [key, past] : history) {
        if (!key.starts_with(port_key_prefix) || past.usual.empty()) continue;
        const Result gone{"port-state",
                          {.port = key.substr(port_key_prefix.size())},
                          Status::warned,
                          "the port is missing, but it was active before"};
        if (report.find_same_work(gone) == nullptr) missing.push_back(gone);
    }
    return missing;
}

std::vector<Gpu> forget_replaced_gpus(const std::vector<Gpu>& boards, History& history) {
    std::vector<Gpu> replacements;
    for (const Gpu& board : boards) {
        const auto has_left_this_slot = [&](const auto& entry) {
            return entry.first.starts_with("GPU-") && entry.first != board.uuid && was_in_slot(entry.second, board.bus);
        };
        if (std::erase_if(history, has_left_this_slot) == 0) continue;
        replacements.push_back(board);
        for (auto& [key, past] : history) {
            const auto leads_there = [&](const auto& entry) { return names_slot(entry.first, board.bus); };
            std::erase_if(past.usual, leads_there);
            std::erase_if(past.best, leads_there);
        }
    }
    return replacements;
}

void remember_measurements(const Report& report, History& history) {
    for (const Result& result : report.results) {
        const Baseline& rule = find_check(result.check)->policy.baseline;
        const std::string key = history_key(result.subject, report);
        for (const auto& [name, value] : result.measures) {
            if (key.empty() || !is_remembered(result, name)) continue;
            const std::string kind = kind_of(result, report, name);
            // A count that is low from the start keeps its warning, but must not fall further unnoticed.
            const bool is_first_count = result.status == Status::warned && rule.share == 1 && value > 0 &&
                                        !history_of(history, key).usual.contains(kind);
            if (result.status == Status::passed || is_first_count) history[key].remember(kind, value);
        }
    }
}

}  // namespace gpuenv::health
