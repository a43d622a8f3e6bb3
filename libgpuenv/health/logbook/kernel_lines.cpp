#include "health/logbook/kernel_lines.hpp"

#include <unistd.h>

#include <ctime>

#include "base/stored.hpp"

namespace gpuenv::health {

GPUENV_STORED_TYPE(KernelLine, (), time, text, is_from_application)

namespace {

constexpr const char* kernel_lines_file = "kernel-lines.json";
constexpr std::ptrdiff_t kernel_lines_kept = 100;
constexpr std::ptrdiff_t first_lines_kept = 20;

}  // namespace

std::map<std::string, KernelLines> take_new_lines(const KernelLog& log, Logbook& logbook) {
    if (logbook.log_boot != log.boot) logbook.log_position = -1;
    const UnixTime booted = std::time(nullptr) - static_cast<UnixTime>(Moment::now().since_boot);
    std::map<std::string, KernelLines> lines;
    for (const auto* xids : {&log.xids, &log.sxids}) {
        for (const Xid& xid : *xids) {
            if (xid.position <= logbook.log_position) continue;
            const auto* board = find_first(logbook.gpus, [&](const auto& entry) {
                return entry.second.left == 0 && !xid.bus.empty() && entry.second.plate.bus == xid.bus;
            });
            lines[board == nullptr ? whole_node : board->first].push_back(
                {booted + static_cast<UnixTime>(xid.since_boot), xid.line, xid.origin == Xid::Origin::application});
        }
    }
    logbook.log_boot = log.boot;
    logbook.log_position = std::max(logbook.log_position, log.last_position);
    return lines;
}

std::optional<KernelLines> read_kernel_lines(const Path& directory) {
    const Path file = directory / kernel_lines_file;
    if (is_present(file) && access(file.c_str(), R_OK) != 0) return std::nullopt;
    return decode_if_possible<KernelLines>(read_if_possible(file)).value_or(KernelLines());
}

void add_kernel_lines(const KernelLines& lines, KernelLines& kept) {
    kept.insert(kept.end(), lines.begin(), lines.end());
    std::ptrdiff_t too_many = std::ssize(kept) - kernel_lines_kept;
    std::erase_if(kept, [&](const KernelLine& line) { return line.is_from_application && too_many-- > 0; });
    // A broken GPU floods the log, and how that began says the most.
    if (std::ssize(kept) > kernel_lines_kept)
        kept.erase(kept.begin() + first_lines_kept, kept.end() - (kernel_lines_kept - first_lines_kept));
}

void keep_kernel_lines(const KernelLines& lines, const Path& directory) {
    KernelLines kept = read_kernel_lines(directory).value_or(KernelLines());
    add_kernel_lines(lines, kept);
    std::filesystem::create_directories(directory);
    replace_file_durably(directory / kernel_lines_file, json_text(nlohmann::json(kept), 1) + "\n", 0600);
}

}  // namespace gpuenv::health
