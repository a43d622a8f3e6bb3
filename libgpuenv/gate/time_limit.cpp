#include "gate/time_limit.hpp"

#include "health/plan.hpp"

namespace gpuenv::gate {

Seconds time_to_find_a_hang(const GateSettings& settings) {
    constexpr Seconds to_start{health::seconds_to_start_one_gpu * health::usual_most_gpus};
    const Seconds under_load =
        settings.level == Level::deep ? settings.deep_time.value_or(health::default_deep_time) : Seconds(0);
    return settings.timeout.value_or(health::default_check_timeout) + under_load + to_start + Seconds(6);
}

TimeLimit time_limit(const GateSettings& settings, const std::optional<Seconds>& slurms_limit) {
    // A check may be tried again, and so may NCCL after a hang.
    Seconds total =
        time_to_find_a_hang(settings) + 2 * settings.timeout.value_or(health::default_check_timeout) + Seconds(90);
    if (slurms_limit) total = std::min(total, std::max(*slurms_limit - Seconds(2), *slurms_limit / 2));
    return {total, total - std::min(total / 3, Seconds(60))};
}

Seconds time_for_resume_checks(const SlurmSite& slurm, const TimeLimit& own_limit) {
    // Older releases have no such setting.
    const int given = parse_number(slurm.setting("healthchecktimeout")).value_or(0);
    constexpr Seconds to_ask_and_tell_slurmctld{12};
    return std::min(Seconds(given > 0 ? given : 60) - to_ask_and_tell_slurmctld, own_limit.for_checks);
}

std::optional<Seconds> slurms_time_limit(const SlurmSite& slurm, const std::string& key) {
    const auto seconds = parse_number(slurm.setting(slurm.setting(key).empty() ? "prologepilogtimeout" : key));
    return seconds > 0 ? std::optional(Seconds(*seconds)) : std::nullopt;
}

}  // namespace gpuenv::gate
