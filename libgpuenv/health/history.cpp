#include "health/history.hpp"

#include <sys/file.h>

#include <ctime>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "health/lock_file.hpp"

namespace gpuenv::health {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Moment, boot, since_boot)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CounterReading, value, time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExcusedXids, boot, after_position, until)

// A release ignores the fields that it does not know, so format 1 can gain fields as long as they may be absent.

void to_json(nlohmann::json& json, const GpuHistory& record) {
    json = {{"name", record.name},
            {"seen", record.seen},
            {"usual", record.usual},
            {"boot", record.boot},
            {"log_position", record.log_position},
            {"statuses", record.statuses}};
    if (!record.best.empty()) json["best"] = record.best;
    if (!record.counters.empty()) json["counters"] = record.counters;
    if (!record.nccl_partners.empty())
        json.update({{"nccl_software", record.nccl_software}, {"nccl_partners", record.nccl_partners}});
    if (!record.nccl_alone.empty()) json["nccl_alone"] = record.nccl_alone;
    if (!record.broken_down.empty()) json["broken_down"] = record.broken_down;
    if (!record.excused.boot.empty()) json["excused"] = record.excused;
}

void from_json(const nlohmann::json& json, GpuHistory& record) {
    record = {json.at("name"),
              json.at("seen"),
              json.at("usual"),
              json.at("boot"),
              json.at("log_position"),
              json.at("statuses"),
              json.value("best", record.best),
              json.value("counters", record.counters),
              json.value("nccl_software", ""),
              json.value("nccl_partners", record.nccl_partners),
              json.value("nccl_alone", ""),
              json.value("broken_down", record.broken_down),
              json.value("excused", record.excused)};
}

namespace {

// A later format takes a new file name, so that going back to an older gpuenv loses nothing.
constexpr const char* history_file = "history-v1.json";
constexpr std::size_t samples_kept = 15;
constexpr std::size_t kinds_kept = 64;
constexpr std::size_t records_kept = 128;

}  // namespace

Moment Moment::now() {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return {std::string(trimmed(read_if_possible("/proc/sys/kernel/random/boot_id"))),
            static_cast<double>(time.tv_sec)};
}

void GpuHistory::remember(const std::string& kind, double sample) {
    if (!usual.contains(kind) && usual.size() >= kinds_kept) {
        usual.clear();
        best.clear();
    }
    if (const auto before = typical(kind, samples_for_a_speed)) best[kind] = *before;
    push_bounded(usual[kind], sample, samples_kept);
}

std::optional<double> GpuHistory::typical(const std::string& kind, std::size_t needed) const {
    const auto found = usual.find(kind);
    if (found == usual.end() || found->second.size() < needed) return std::nullopt;
    return std::max(median(found->second), best.contains(kind) ? best.at(kind) : 0);
}

std::string history_key(const Subject& subject, const Report& report) {
    if (!subject.port.empty()) return std::string(port_key_prefix) + subject.port;
    if (subject.gpu.empty()) return "node";
    const Gpu* gpu = report.find_gpu(subject.gpu);
    return gpu == nullptr ? "" : gpu->uuid;
}

const GpuHistory& record_in(const History& history, const std::string& key) {
    static const GpuHistory none;
    return history.contains(key) ? history.at(key) : none;
}

History load_history(const Path& state_dir) {
    try {
        return nlohmann::json::parse(read_if_possible(state_dir / history_file)).at("gpus");
    } catch (const nlohmann::json::exception&) {
        return {};
    }
}

void update_history(const Path& state_dir, Seconds patience, const std::function<void(History&)>& change) {
    const Descriptor lock = open_lock_file(state_dir, "history.lock");
    if (!lock || !lock_within(lock, LOCK_EX, patience)) {
        fail("cannot lock the history in {}: {}", printable(state_dir.native()), errno_text());
    }
    History history = load_history(state_dir);
    change(history);
    while (history.size() > records_kept) {
        history.erase(std::min_element(history.begin(), history.end(),
                                       [](auto& left, auto& right) { return left.second.seen < right.second.seen; }));
    }
    replace_file(state_dir / history_file, json_text(nlohmann::json{{"version", 1}, {"gpus", history}}) + "\n");
}

double median(std::vector<double> samples) {
    std::sort(samples.begin(), samples.end());
    return samples.at((samples.size() - 1) / 2);
}

}  // namespace gpuenv::health
