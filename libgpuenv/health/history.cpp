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

void to_json(nlohmann::json& json, const GpuHistory& past) {
    json = {{"name", past.name},
            {"seen", past.seen},
            {"usual", past.usual},
            {"boot", past.boot},
            {"log_position", past.log_position},
            {"statuses", past.statuses}};
    if (!past.best.empty()) json["best"] = past.best;
    if (!past.counters.empty()) json["counters"] = past.counters;
    if (!past.nccl_partners.empty())
        json.update({{"nccl_software", past.nccl_software}, {"nccl_partners", past.nccl_partners}});
    if (!past.nccl_alone.empty()) json["nccl_alone"] = past.nccl_alone;
    if (!past.broken_down.empty()) json["broken_down"] = past.broken_down;
    if (!past.excused.boot.empty()) json["excused"] = past.excused;
}

void from_json(const nlohmann::json& json, GpuHistory& past) {
    past = {json.at("name"),
            json.at("seen"),
            json.at("usual"),
            json.at("boot"),
            json.at("log_position"),
            json.at("statuses"),
            json.value("best", past.best),
            json.value("counters", past.counters),
            json.value("nccl_software", ""),
            json.value("nccl_partners", past.nccl_partners),
            json.value("nccl_alone", ""),
            json.value("broken_down", past.broken_down),
            json.value("excused", past.excused)};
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

const GpuHistory& history_of(const History& history, const std::string& key) {
    static const GpuHistory none;
    return history.contains(key) ? history.at(key) : none;
}

std::string read_history_file(const Path& state_dir) {
    return read_if_possible(state_dir / history_file);
}

History decode_history(std::string_view text) {
    try {
        return nlohmann::json::parse(text).at("gpus");
    } catch (const nlohmann::json::exception&) {
        return {};
    }
}

void update_history(const Path& state_dir, Seconds timeout, const std::function<void(History&)>& change) {
    const Descriptor lock = open_lock_file(state_dir, "history.lock");
    if (!lock || !lock_within(lock, LOCK_EX, timeout)) {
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
