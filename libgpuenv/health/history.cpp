#include "health/history.hpp"

#include <ctime>

#include "base/text.hpp"
#include "health/logbook/logbook_json.hpp"
#include "health/state_files.hpp"

namespace gpuenv::health {

GPUENV_STORED_TYPE(CounterReading, ("value", "time"), value, time)
GPUENV_STORED_TYPE(GpuHistory, ("log_position"), name, seen, usual, boot, log_position, statuses, best, counters,
                   nccl_software, nccl_partners, nccl_alone, broken_down, excused)

struct HistoryFile {
    History gpus;
    int version = stored_format;
};
GPUENV_STORED_TYPE(HistoryFile, (), gpus, version)

namespace {

constexpr std::size_t samples_kept = 15;
constexpr std::size_t kinds_kept = 64;
constexpr std::size_t entries_kept = 128;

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

std::optional<History> decode_history(std::string_view text) {
    auto file = decode_if_possible<HistoryFile>(text);
    return file ? std::optional(std::move(file->gpus)) : std::nullopt;
}

History load_history(const Path& state_dir) {
    return decode_history(read_if_possible(state_dir / history_file)).value_or(History());
}

void update_history(const Path& state_dir, Seconds timeout, const std::function<void(History&)>& change) {
    const Descriptor lock = take_lock(state_dir, "history.lock", timeout);
    if (!lock) fail("cannot lock the history in {}: {}", printable(state_dir.native()), errno_text());
    const Value text = read_state_file(state_dir / history_file);
    const std::optional<History> stored = text ? decode_history(*text) : History();
    if (!stored) set_aside(state_dir / history_file);
    History history = stored.value_or(History());
    change(history);
    while (history.size() > entries_kept) {
        history.erase(std::ranges::min_element(history, {}, [](const auto& entry) { return entry.second.seen; }));
    }
    nlohmann::json file = HistoryFile{history};
    // Every prolog reads the file, and most of its entries use few of these.
    const nlohmann::json blank = GpuHistory();
    for (nlohmann::json& entry : file.at("gpus")) {
        for (const char* field :
             {"best", "counters", "nccl_software", "nccl_partners", "nccl_alone", "broken_down", "excused"}) {
            if (entry.at(field) == blank.at(field)) entry.erase(field);
        }
    }
    replace_file_durably(state_dir / history_file, json_text(file) + "\n");
}

double median(std::vector<double> samples) {
    std::sort(samples.begin(), samples.end());
    return samples.at((samples.size() - 1) / 2);
}

}  // namespace gpuenv::health
