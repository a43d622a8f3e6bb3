// What holds a GPU's clocks down: heat and power.
#include <thread>

#include "checks/passive.hpp"

namespace gpuenv::probe {
namespace {

// Spelled out, so that the headers of older toolkits serve.
constexpr unsigned long long application_clocks = 0x2;
constexpr unsigned long long software_thermal_slowdown = 0x20;
constexpr std::array<std::pair<unsigned long long, const char*>, 4> slowdowns{{
    {0x8, "hardware slowdown"},
    {software_thermal_slowdown, "too hot"},
    {0x40, "thermal brake"},
    {0x80, "power brake"},
}};
constexpr unsigned long long any_slowdown = 0x8 | 0x20 | 0x40 | 0x80;

std::string name_slowdowns(unsigned long long reasons) {
    Strings names;
    for (const auto& [bit, name] : slowdowns) {
        if ((reasons & bit) != 0) names.emplace_back(name);
    }
    return join(names, ", ");
}

/// The longest of the times spent in a thermal slowdown or under the power brake. The power cap does not count.
double slowdown_seconds(const Nvml& nvml, nvmlDevice_t gpu) {
    // The two hardware counters are 252 and 253 in CUDA 12.9's header, and 270 and 271 in later ones. The other pair
    // then holds settings, which are too small to count as nanoseconds.
    const auto fields = nvml.fields(gpu, {{75, 0}, {252, 0}, {253, 0}, {270, 0}, {271, 0}});
    if (fields.empty()) throw StopCheck(Status::skipped, not_reported);
    double longest = 0;
    for (const auto& field : fields) longest = std::max(longest, field.second);
    return longest / 1e9;
}

double power_limit_watts(const Nvml& nvml, nvmlDevice_t gpu) {
    unsigned milliwatts = 0;
    nvml.must(nvml.nvmlDeviceGetEnforcedPowerLimit, gpu, &milliwatts);
    return milliwatts / 1e3;
}

}  // namespace

CheckOutcome check_throttle(const Board& gpu) {
    unsigned long long reasons = 0;
    unsigned long long lasting = any_slowdown;
    bool is_at_work = false;
    // A change of clocks shows as a slowdown for a moment. The last job's heat takes longer to go, and any job may run
    // a GPU up to its temperature limit.
    const auto is_only_hot = [&] { return lasting == software_thermal_slowdown; };
    for (int sample = 0; lasting != 0 && sample < (is_only_hot() && !is_at_work ? 16 : 4); ++sample) {
        if (sample > 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
        gpu.nvml.must(gpu.nvml.nvmlDeviceGetCurrentClocksThrottleReasons, gpu.handle, &reasons);
        lasting &= reasons;
        is_at_work = is_at_work || (is_only_hot() && !processes_on(gpu.nvml, gpu.handle).empty());
    }
    if (lasting == 0)
        return {Status::passed,
                "the clocks are not throttled",
                {{"clocks_set", (reasons & application_clocks) != 0 ? 1 : 0}}};
    return {is_only_hot() && is_at_work ? Status::warned : Status::failed,
            "the clocks are throttled: " + name_slowdowns(lasting)};
}

CheckOutcome check_slowdown(const Board& gpu) {
    const double own = slowdown_seconds(gpu.nvml, gpu.handle);
    // Other jobs' GPUs are asked only if there is something to compare.
    const double others = own > 0 ? gpu.among_siblings(slowdown_seconds).value_or(0) : 0;
    return {Status::passed,
            fmt::format("slowed down by heat or the power brake for {:.0f} s since the driver was loaded", own),
            {{"slowdown_s", own}, {"siblings_slowdown_s", others}}};
}

CheckOutcome check_power_limit(const Board& gpu) {
    const double watts = power_limit_watts(gpu.nvml, gpu.handle);
    unsigned shipped_milliwatts = 0;
    gpu.nvml.must(gpu.nvml.nvmlDeviceGetPowerManagementDefaultLimit, gpu.handle, &shipped_milliwatts);
    const double shipped = shipped_milliwatts / 1e3;
    CheckOutcome outcome{Status::warned, fmt::format("the power limit is {:.0f} W", watts), {{"watts", watts}}};
    // Many sites lower the limit of all their GPUs on purpose, but hardly by half.
    if (const auto others = watts < shipped ? gpu.among_siblings(power_limit_watts) : std::nullopt;
        watts < 0.9 * others.value_or(0)) {
        outcome.message += fmt::format(", but the other GPUs of this model have {:.0f} W", *others);
    } else if (watts < shipped / 2) {
        outcome.message += fmt::format(", which is under half of this model's default of {:.0f} W", shipped);
    } else {
        outcome.status = Status::passed;
    }
    return outcome;
}

void LoadWatch::look(const Board& gpu) {
    unsigned long long reasons = 0;
    if (!gpu.nvml.can(gpu.nvml.nvmlDeviceGetCurrentClocksThrottleReasons, gpu.handle, &reasons)) return;
    ++looks_;
    throttled_looks_ += (reasons & any_slowdown) != 0 ? 1 : 0;
    reasons_ |= reasons;
}

CheckOutcome LoadWatch::outcome() const {
    if (looks_ == 0) return {Status::skipped, not_reported};
    // One reading may be no more than a change of clocks.
    if (throttled_looks_ < std::max(2, looks_ / 10))
        return {Status::passed, "the clocks were not throttled under load"};
    return {Status::warned, fmt::format("the clocks were throttled under load, in {} of {} readings: {}",
                                        throttled_looks_, looks_, name_slowdowns(reasons_))};
}

}  // namespace gpuenv::probe
