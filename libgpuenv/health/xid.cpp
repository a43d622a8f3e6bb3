#include "health/xid.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <set>

namespace gpuenv::health {
namespace {

using Origin = Xid::Origin;

// After NVIDIA's Xid catalogue: those whose fix is a reset or a reboot, those that a program can cause, and those that
// need no action.
constexpr std::array hardware_xids{46, 48, 62, 64, 74, 79, 95, 110, 119, 120, 136, 140, 143, 155, 156, 158};
constexpr std::array harmless_xids{13, 31, 32, 43, 45, 68, 69, 137};
constexpr std::array contained_xids{63, 92, 94, 121};
constexpr int recovery_action_xid = 154;

/// The text can hold a process's name, which a user chooses. The driver's own words follow it, so the last match
/// counts.
Origin origin_of(int number, std::string_view text) {
    if (contains(hardware_xids, number)) return Origin::hardware;
    if (contains(harmless_xids, number)) return Origin::application;
    if (contains(contained_xids, number)) return Origin::contained;
    if (number >= 144 && number <= 150) {  // NVLink 5: "Fatal" or "Nonfatal".
        const std::size_t word = text.rfind("atal ");
        return word != std::string_view::npos && text.substr(0, word).ends_with(" F") ? Origin::hardware
                                                                                      : Origin::unknown;
    }
    if (number == recovery_action_xid) {  // "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"
        const std::size_t to = text.rfind(" to 0x");
        if (to == std::string_view::npos) return Origin::unknown;
        return text.substr(to).starts_with(" to 0x0") ? Origin::application : Origin::hardware;
    }
    return Origin::unknown;
}

/// "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up". Further lines with the same
/// number hold only details.
std::optional<Xid> parse_sxid(std::string_view message) {
    // The kernel starts its line about a crash with the program's name, cut to 15 letters. So a user can write a line
    // that starts with "nvidia-nvswitch", but not one in which the switch's number follows.
    constexpr std::string_view device = "nvidia-nvswitch";
    const Strings parts = words(message, ",");
    const bool is_of_a_switch = parts.size() >= 5 && parts[0].starts_with(device) && parts[0].ends_with(':') &&
                                parse_number(parts[0].substr(device.size(), parts[0].size() - device.size() - 1));
    if (!is_of_a_switch || parts[1] != "SXid" || (parts[4] != "Fatal" && parts[4] != "Non-fatal")) return std::nullopt;
    const auto number = parse_number(parts[3]);
    if (!number) return std::nullopt;
    return Xid{.bus = "", .number = *number, .origin = parts[4] == "Fatal" ? Origin::hardware : Origin::contained};
}

/// `name` is "Xid" or "SXid".
Result judge_xids(Result result, std::string_view name, std::vector<Xid> xids, const KernelLog& log,
                  const LogPlace& past) {
    std::erase_if(xids, [&](const Xid& xid) { return past.boot == log.boot && xid.position <= past.position; });
    // Xid 154 reports a state, so only the last one counts.
    std::reverse(xids.begin(), xids.end());
    const Xid* last_action = find_first(xids, [](const Xid& xid) { return xid.number == recovery_action_xid; });
    std::map<Origin, std::set<int>> found;
    for (const Xid& xid : xids) {
        if (&xid != last_action && xid.number == recovery_action_xid) continue;
        found[xid.origin].insert(xid.number);
    }
    const auto with = [&](Status status, std::string_view remark) {
        result.status = status;
        result.message = fmt::format("{} {} {}", name, fmt::join(found.rbegin()->second, ", "), remark);
        return result;
    };
    // A boot's first line has the number 0.
    const std::int64_t lost = log.first_position - (past.boot == log.boot ? past.position + 1 : 1);
    if (lost > 0 && !past.boot.empty() && !found.contains(Origin::hardware)) {
        return unchecked_result(
            result.check,
            fmt::format("the kernel has overwritten {} lines of its log since the last check; look for an {} with "
                        "`journalctl -k`, and raise log_buf_len",
                        lost, name),
            result.subject);
    }
    if (found.empty())
        return {result.check, result.subject, Status::passed, fmt::format("no {} since the last check", name)};
    const Origin gravest = found.rbegin()->first;
    if (gravest == Origin::application) return with(Status::passed, "ignored, because the node is not the cause");
    // With no earlier check, the line may be from before a repair.
    if (past.boot.empty()) return with(Status::warned, "in the kernel log, at some time since the last boot");
    if (gravest == Origin::hardware) return with(Status::failed, "since the last check, which means a hardware fault");
    return with(Status::warned, gravest == Origin::unknown
                                    ? "since the last check, with an unknown cause"
                                    : "since the last check, which needs no action unless it comes often");
}

}  // namespace

std::optional<Xid> parse_xid(std::string_view message) {
    constexpr std::string_view opening = "NVRM: Xid (";
    const std::size_t close = message.find("): ");
    if (!message.starts_with(opening) || close == std::string_view::npos) return std::nullopt;
    std::string_view bus = message.substr(opening.size(), close - opening.size());
    if (bus.starts_with("PCI:")) bus.remove_prefix(4);
    const auto number = parse_number(number_after(message, "): "));
    if (!number) return std::nullopt;
    // Under MIG, the instance follows the address.
    return Xid{.bus = lowercase(bus.substr(0, bus.find_first_of(" ."))),
               .number = *number,
               .origin = origin_of(*number, message)};
}

KernelLog parse_kernel_log(std::string_view lines) {
    KernelLog log;
    for (const std::string& line : split(lines, '\n')) {
        // "PRIORITY,POSITION,TIME,FLAGS;MESSAGE". Above 7, the priority shows that a program wrote the line.
        const std::size_t semicolon = line.find(';');
        const Strings fields = split(std::string_view(line).substr(0, semicolon), ',');
        if (semicolon == std::string::npos || fields.size() < 4) continue;
        const auto priority = parse_number(fields[0]);
        const std::int64_t position = parse_long_number(fields[1]).value_or(-1);
        if (!priority || position < 0) continue;
        if (log.first_position < 0) log.first_position = position;
        log.last_position = std::max(log.last_position, position);
        if (*priority > 7) continue;
        const std::string_view message = std::string_view(line).substr(semicolon + 1);
        for (auto [xid, list] : {std::pair{parse_xid(message), &log.xids}, {parse_sxid(message), &log.sxids}}) {
            if (!xid) continue;
            const double seconds = static_cast<double>(parse_long_number(fields[2]).value_or(0)) / 1e6;
            list->push_back({.position = position,
                             .bus = xid->bus,
                             .number = xid->number,
                             .origin = xid->origin,
                             .since_boot = seconds,
                             .line = excerpt(message, 400)});
        }
    }
    return log;
}

KernelLogReader::KernelLogReader() : device_(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    log_.boot = Moment::now().boot;
}

std::optional<KernelLog> KernelLogReader::read() {
    if (!device_) return std::nullopt;
    constexpr std::size_t size_limit = std::size_t{64} << 20U;  // A flood of messages must not keep this reading.
    std::string lines;
    std::optional<std::size_t> after_gap;
    std::array<char, 16384> block{};
    while (lines.size() < size_limit) {
        const ssize_t count = ::read(device_.get(), block.data(), block.size());
        if (count < 0 && errno == EPIPE) {  // The kernel overwrote the line that was next.
            after_gap = lines.size();
            continue;
        }
        if (count <= 0) break;
        lines.append(block.data(), static_cast<std::size_t>(count));
    }
    const KernelLog new_part = parse_kernel_log(lines);
    if (log_.first_position < 0) log_.first_position = new_part.first_position;
    if (after_gap) log_.first_position = parse_kernel_log(std::string_view(lines).substr(*after_gap)).first_position;
    log_.last_position = std::max(log_.last_position, new_part.last_position);
    log_.xids.insert(log_.xids.end(), new_part.xids.begin(), new_part.xids.end());
    log_.sxids.insert(log_.sxids.end(), new_part.sxids.begin(), new_part.sxids.end());
    return log_;
}

Result check_xids(const KernelLog& log, const Gpu& gpu, const LogPlace& past) {
    std::vector<Xid> own = log.xids;
    std::erase_if(own, [&](const Xid& xid) { return xid.bus != gpu.bus; });
    Result of_all = judge_xids({"xid", {gpu.label}, Status::passed, ""}, "Xid", own, log, past);
    const ExcusedXids& excused = past.excused;
    if (of_all.status != Status::failed || excused.boot != log.boot) return of_all;
    std::erase_if(
        own, [&](const Xid& xid) { return xid.position > excused.after_position && xid.since_boot <= excused.until; });
    if (judge_xids(of_all, "Xid", own, log, past).status == Status::failed) return of_all;
    of_all.status = Status::warned;
    of_all.message = of_all.message.substr(0, of_all.message.find(" since")) +
                     " came when a check that is on trial crashed or hung, and that check may be the cause";
    return of_all;
}

Result check_sxids(const KernelLog& log, const LogPlace& past) {
    return judge_xids({"sxid", {}, Status::passed, ""}, "SXid", log.sxids, log, past);
}

bool has_recovered(const KernelLog& log, const std::string& bus, std::int64_t position) {
    return has_any(log.xids, [&](const Xid& xid) {
        return xid.bus == bus && xid.position > position && xid.number == recovery_action_xid &&
               xid.origin == Origin::application;
    });
}

void mark_as_read(const KernelLog& log, LogPlace& past) {
    if (past.boot != log.boot) past.position = -1;
    past.boot = log.boot;
    past.position = std::max(past.position, log.last_position);
}

}  // namespace gpuenv::health
