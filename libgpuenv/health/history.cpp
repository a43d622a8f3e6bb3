#include "health/history.hpp"

#include <sys/file.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "health/lock_file.hpp"

namespace gpuenv::health {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, name, seen, usual, boot, log_position, statuses)

namespace {

// A later format takes a new file name, so that going back to an older gpuenv loses nothing.
constexpr const char* history_file = "history-v1.json";
constexpr std::size_t figures_kept = 15;
constexpr std::size_t kinds_kept = 64;
constexpr std::size_t records_kept = 128;

}  // namespace

void Record::remember(const std::string& kind, double figure) {
    if (!usual.contains(kind) && usual.size() >= kinds_kept) usual.clear();
    std::vector<double>& figures = usual[kind];
    figures.push_back(figure);
    while (figures.size() > figures_kept) figures.erase(figures.begin());
}

std::optional<double> Record::typical(const std::string& kind, std::size_t samples) const {
    const auto found = usual.find(kind);
    if (found == usual.end() || found->second.size() < samples) return std::nullopt;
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

double median(std::vector<double> figures) {
    std::sort(figures.begin(), figures.end());
    return figures.at((figures.size() - 1) / 2);
}

}  // namespace gpuenv::health
