#include "health/fabric_start.hpp"

#include <sys/stat.h>

#include <ctime>

namespace gpuenv::health {
namespace {

bool is_failure_of_fabric(const Result& result) {
    return result.status == Status::failed && (result.cause == Reason::fabric_not_ready || result.check == "fabric");
}

}  // namespace

Seconds fabric_age(const Moment& now, const Moment& awaited) {
    double age = now.since_boot;
    if (struct stat file{}; stat("/run/nvidia-fabricmanager/nv-fabricmanager.pid", &file) == 0) {
        const double since_start = std::difftime(std::time(nullptr), file.st_mtime);
        if (since_start >= -1) age = std::min(age, since_start);  // Otherwise the clock was set back.
    }
    return Seconds(awaited.boot == now.boot ? std::max(age, now.since_boot - awaited.since_boot) : age);
}

bool is_fabric_starting(const Result& failure, const std::vector<Result>& results, Seconds age) {
    // On some machines, the fabric manager also brings the NVLinks up.
    return age < Seconds(seconds_to_start_fabric) &&
           (is_failure_of_fabric(failure) || (failure.check == "nvlink" && has_any(results, is_failure_of_fabric)));
}

bool has_fabric_failed(const std::vector<Result>& results) {
    return has_any(results, [](const Result& result) {
        return is_failure_of_fabric(result) && result.cause != Reason::fabric_not_ready;
    });
}

}  // namespace gpuenv::health
