#include "health/baseline.hpp"

namespace gpuenv::health {
namespace {

// Catches a link at half its width or rate, and leaves room for ECC being turned on, which costs GDDR cards a fifth.
constexpr double slow_share = 0.6;
constexpr std::size_t samples_needed = 3;

double measure(const Result* result, const std::string& name) {
    return result != nullptr && result->measures.contains(name) ? result->measures.at(name) : 0;
}

/// A link's speed depends on the slot and on the GPU at the other end, so these are part of the key.
std::string kind_of(const Result& result, const Report& report, const std::string& name) {
    const Gpu* other = result.check == "host-link" ? report.find_gpu(result.gpu) : report.find_gpu(result.peer);
    return fmt::format("{} {}{}", result.check, name, other == nullptr ? "" : " " + other->bus);
}

class Comparison {
public:
    Comparison(const Result& result, const Gpu& gpu, const Report& report, const History& history)
        : result_(result), gpu_(gpu), report_(report), history_(history) {}

    [[nodiscard]] std::optional<Result> links() const {
        const double active = measure(&result_, "links");
        if (const auto usual = own("links", 1); usual && active < *usual) {
            return verdict(Status::failed, fmt::format("{} links are up, but this GPU usually has {}", active, *usual));
        }
        // Only a warning, since a bridge may join some of a node's cards and not others.
        if (const auto usual = siblings("links"); usual && active < *usual && !own("links", 1)) {
            return verdict(Status::warned,
                           fmt::format("{} links are up, but the other GPUs of this model have {}", active, *usual));
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Result> speed() const {
        const double now = measure(&result_, "gb_per_s");
        auto usual = own("gb_per_s", samples_needed);
        // Siblings' slots may differ by design, but their memory does not.
        const bool by_siblings = result_.check == "memory-bandwidth" && (!usual || now >= *usual * slow_share);
        if (by_siblings) usual = siblings("gb_per_s");
        if (!usual || now >= *usual * slow_share) return std::nullopt;
        const std::string message =
            fmt::format("bandwidth is too low: {:.1f} GB/s, but {} {:.1f} GB/s", now,
                        by_siblings ? "the other GPUs of this model reach" : "this GPU usually reaches", *usual);
        if (may_be_other_traffic()) return verdict(Status::warned, message + "; another job may share the PCIe path");
        if (gpu_.is_slice())
            return verdict(Status::warned, message + "; other jobs share this MIG slice's GPU and its clocks");
        if (measure(report_.find("throttle", gpu_.label), "clocks_set") > 0) {
            return verdict(Status::warned, message + "; its application clocks are set, as --gpu-freq does");
        }
        return verdict(Status::failed, message);
    }

private:
    /// What other jobs send through a shared PCIe switch must not drain a node.
    [[nodiscard]] bool may_be_other_traffic() const {
        if (result_.check == "peer") return measure(&result_, "over_nvlink") == 0;
        if (result_.check != "host-link") return false;
        const auto lower = [&](const char* name) {
            return result_.measures.contains(name) && result_.measures.at(name) < own(name, 1).value_or(0);
        };
        return !lower("pcie_lanes") && !lower("pcie_generation");
    }

    [[nodiscard]] std::optional<double> own(const std::string& name, std::size_t needed) const {
        const auto record = history_.find(gpu_.uuid);
        if (record == history_.end()) return std::nullopt;
        return record->second.typical(kind_of(result_, report_, name), needed);
    }

    /// The median over the other GPUs of the same model, as measured now or else as remembered.
    [[nodiscard]] std::optional<double> siblings(const std::string& name) const {
        std::map<std::string, double> by_uuid;
        for (const auto& [uuid, record] : history_) {
            const auto sample = record.typical(kind_of(result_, report_, name), 1);
            if (sample && record.name == gpu_.name) by_uuid[uuid] = *sample;
        }
        for (const Gpu& other : report_.gpus) {
            const double sample = measure(report_.find(result_.check, other.label), name);
            if (sample > 0 && other.name == gpu_.name) by_uuid[other.uuid] = sample;
        }
        by_uuid.erase(gpu_.uuid);
        std::vector<double> samples;
        samples.reserve(by_uuid.size());
        for (const auto& entry : by_uuid) samples.push_back(entry.second);
        return samples.empty() ? std::optional<double>() : median(samples);
    }

    [[nodiscard]] Result verdict(Status status, std::string message) const {
        Result judged = result_;
        judged.status = status;
        judged.message = std::move(message);
        return judged;
    }

    const Result& result_;
    const Gpu& gpu_;
    const Report& report_;
    const History& history_;
};

}  // namespace

std::optional<Result> compare_with_baseline(const Result& result, const Report& report, const History& history) {
    const Gpu* gpu = report.find_gpu(result.gpu);
    if (gpu == nullptr || result.status >= Status::warned) return std::nullopt;
    const Comparison comparison(result, *gpu, report, history);
    if (result.measures.contains("links")) return comparison.links();
    return result.measures.contains("gb_per_s") ? comparison.speed() : std::nullopt;
}

void remember_measurements(const Report& report, History& history) {
    for (const Result& result : report.with_status(Status::passed)) {
        const Gpu* gpu = report.find_gpu(result.gpu);
        if (gpu == nullptr) continue;
        for (const char* name : {"gb_per_s", "links", "pcie_lanes", "pcie_generation"}) {
            if (!result.measures.contains(name)) continue;
            history[gpu->uuid].remember(kind_of(result, report, name), result.measures.at(name));
        }
    }
}

}  // namespace gpuenv::health
