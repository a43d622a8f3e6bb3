#include "fleet/report_dir.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <list>

#include "base/deadline.hpp"

namespace gpuenv::fleet {
namespace {

constexpr std::size_t report_size_limit = std::size_t{1} << 20U;
constexpr UnixTime clock_tolerance = 10 * one_minute;
constexpr Seconds time_to_list{5};
constexpr Seconds time_to_read{60};
// Each file costs a shared file system's server a round trip.
constexpr std::size_t readers = 8;

struct Listing {
    std::string error;
    uid_t owner = 0;
    std::vector<Path> files;
};

/// A node writes as root, which the file server may turn into nobody or into the directory's owner.
void require_trusted(const struct stat& status, uid_t directory_owner) {
    constexpr uid_t nobody = 65534;
    if (!contains(std::array<uid_t, 3>{0, nobody, directory_owner}, status.st_uid))
        fail("it belongs to user {}, so no node wrote it", status.st_uid);
    if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) fail("users can change it, so it may be forged");
}

gate::NodeReport read_report(const Path& path, uid_t directory_owner, UnixTime now) {
    const FileAccess watched(path);
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
    if (!file && errno == ELOOP) fail("it is a link, so no node wrote it");
    if (struct stat status{}; file && fstat(file.get(), &status) == 0) require_trusted(status, directory_owner);
    gate::NodeReport report = gate::decode_node_report(read_opened(file, path, report_size_limit));
    if (report.node != path.stem()) fail("it is the report of another node, {}", quote(report.node));
    if (report.time > now + clock_tolerance) fail("its time is in the future; check the node's clock");
    return report;
}

/// One reader's share of the files.
struct Batch {
    std::vector<Path> files;
    std::vector<gate::NodeReport> reports;
    std::vector<BadReport> bad;

    void read(uid_t directory_owner, UnixTime now) {
        reports.clear();
        bad.clear();
        for (const Path& file : files) {
            try {
                reports.push_back(read_report(file, directory_owner, now));
            } catch (const Error& error) {
                bad.push_back({file, error.what()});
            }
        }
    }
};

Listing list_reports(const Path& directory) {
    const auto listing = std::make_shared<Listing>();
    FileWork work([=] {
        const FileAccess watched(directory);
        struct stat status{};
        if (stat(directory.c_str(), &status) != 0 || access((directory / "").c_str(), R_OK | X_OK) != 0) {
            listing->error = errno_text();
            return;
        }
        *listing = {"", status.st_uid, matching_entries(directory, "*.json")};
    });
    if (!work.file_that_hangs(time_to_list)) return *listing;
    return {fmt::format("its file system did not answer in {:g} s", time_to_list.count()), 0, {}};
}

}  // namespace

void read_report_dir(const Path& directory, const std::set<std::string>& nodes, UnixTime now, Reports& reports) {
    const Listing listing = list_reports(directory);
    if (!listing.error.empty())
        return reports.notices.push_back(fmt::format("cannot read {}: {}", directory.native(), listing.error));

    const auto batches = std::make_shared<std::array<Batch, readers>>();
    std::size_t turn = 0;
    for (const Path& file : listing.files) {
        if (nodes.contains(file.stem())) {
            batches->at(turn++ % readers).files.push_back(file);
        } else {
            reports.bad.push_back({file, "Slurm has no GPU node of that name"});
        }
    }
    std::list<FileWork> works;
    for (Batch& batch : *batches)
        works.emplace_back([batches, &batch, owner = listing.owner, now] { batch.read(owner, now); });

    const Stopwatch watch;
    auto work = works.begin();
    for (Batch& batch : *batches) {
        if ((work++)->file_that_hangs(std::max(time_to_read - watch.elapsed(), Seconds(0.1)))) {
            reports.notices.push_back(fmt::format("{} reports are left out, because the file system of {} is too slow",
                                                  batch.files.size(), directory.native()));
            continue;
        }
        for (gate::NodeReport& report : batch.reports) {
            gate::NodeReport& kept = reports.by_node[report.node];
            if (report.time > kept.time) kept = std::move(report);
        }
        reports.bad.insert(reports.bad.end(), batch.bad.begin(), batch.bad.end());
    }
    std::sort(reports.bad.begin(), reports.bad.end(), [](auto& left, auto& right) { return left.file < right.file; });
}

}  // namespace gpuenv::fleet
