#include "record/outside_job.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuenv {
namespace {

constexpr int places_per_user = 4;
constexpr int places_per_node = 64;

bool write_to(const Path& file, std::string_view text) {
    const Descriptor opened(open(file.c_str(), O_WRONLY | O_CLOEXEC));
    return opened && write(opened.get(), text.data(), text.size()) == std::ssize(text);
}

/// `controllers` is empty for cgroup v2.
Path mount_point_of(const Strings& controllers) {
    for (const std::string& line : split(read_if_possible("/proc/self/mounts"), '\n')) {
        const Strings fields = words(line);
        if (fields.size() > 3 &&
            (controllers.empty() ? fields[2] == "cgroup2"
                                 : fields[2] == "cgroup" && contains(split(fields[3], ','), controllers.front())))
            return fields[1];
    }
    fail("the job's cgroup is not mounted");
}

bool lock_one_of(const Descriptor& file, const std::string& group, int count) {
    const auto first = static_cast<off_t>(std::hash<std::string>()(group) >> 16U) * places_per_node;
    for (int place = 0; place < count; ++place) {
        flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first + place, .l_len = 1, .l_pid = 0};
        if (fcntl(file.get(), F_OFD_SETLK, &lock) == 0) return true;
    }
    return false;
}

}  // namespace

std::optional<Path> cgroup_outside_job(const Path& cgroup, bool is_version_2) {
    const std::string& path = cgroup.native();
    // Slurm itself leaves for the root in v1, and for "system" beside the jobs in v2. There a job's name may be its
    // SLUID.
    if (!is_version_2) return mentions(path, "/job_") ? std::optional<Path>("/") : std::nullopt;
    const std::size_t step = path.rfind("/step_");
    if (step == std::string::npos) return std::nullopt;
    return Path(path.substr(0, step)).parent_path() / "system";
}

void leave_jobs_cgroups() {
    for (const std::string& line : split(read_if_possible("/proc/self/cgroup"), '\n')) {
        const Strings fields = split(line, ':');
        const auto outside = fields.size() < 3 ? std::nullopt : cgroup_outside_job(fields.back(), fields[1].empty());
        if (outside &&
            !write_to(mount_point_of(split(fields[1], ',')) / outside->relative_path() / "cgroup.procs", "0"))
            fail("cannot leave the job's cgroup {} for {}: {}", fields.back(), outside->native(), errno_text());
    }
}

void become_untraceably(const Account& account) {
    write_to("/proc/self/oom_score_adj", "0");  // slurmstepd is never killed for memory.
    const rlimit none{0, 0};
    const auto& [user, group, groups] = account;
    // A personal cluster's slurmd runs as its user.
    if (setrlimit(RLIMIT_CORE, &none) != 0 ||
        (getuid() == 0 && (setgroups(groups.size(), groups.data()) != 0 || setresgid(group, group, group) != 0)) ||
        setresuid(user, user, user) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0)
        fail("cannot become user {}: {}", user, errno_text());
}

std::optional<Descriptor> take_writers_place(uid_t user, const std::string& site) {
    const Path path =
        getuid() == 0 ? "/run/gpuenv-records.lock" : fmt::format("/dev/shm/gpuenv-records-{}.lock", getuid());
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!file) fail("cannot open {}: {}", path.native(), errno_text());
    if (!lock_one_of(file, site + ":" + std::to_string(user), places_per_user) ||
        !lock_one_of(file, site, places_per_node))
        return std::nullopt;
    return file;
}

}  // namespace gpuenv
