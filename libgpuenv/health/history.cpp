#include "health/history.hpp"

#include <sys/file.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "health/lock_file.hpp"

namespace gpuenv::health {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuHistory, name, seen, usual, boot, log_position, statuses)

namespace {

// A later format takes a new file name, so that going back to an older gpuenv loses nothing.
constexpr const char* history_file = "history-v1.json";
constexpr std::size_t samples_kept = 15;
constexpr std::size_t kinds_kept = 64;
constexpr std::size_t records_kept = 128;

}  // namespace

void GpuHistory::remember(const std::string& kind, double sample) {
    if (!usual.contains(kind) && usual.size() >= kinds_kept) usual.clear();
    std::vector<double>& samples = usual[kind];
    samples.push_back(sample);
    while (samples.size() > samples_kept) samples.erase(samples.begin());
}

std::optional<double> GpuHistory::typical(const std::string& kind, std::size_t needed) const {
    const auto found = usual.find(kind);
    if (found == usual.end() || found->second.size() < needed) return std::nullopt;
    return median(found->second);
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
    replace_file(state_dir / history_file, nlohmann::json{{"version", 1}, {"gpus", history}}.dump() + "\n");
}

double median(std::vector<double> samples) {
    std::sort(samples.begin(), samples.end());
    return samples.at((samples.size() - 1) / 2);
}

}  // namespace gpuenv::health
