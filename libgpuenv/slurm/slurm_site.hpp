#pragma once

#include <optional>

#include "base/subprocess.hpp"
#include "base/time.hpp"
#include "env/environment.hpp"
#include "slurm/slurm_files.hpp"

namespace gpuenv {

/// Empty on a configless login node.
Path find_slurm_conf(const Environment& environment);

/// What Slurm calls this machine.
std::string own_node_name(const Environment& environment);

/// With these settings, Slurm's commands print times as seconds since 1970.
inline Environment times_as_seconds() {
    return {{"SLURM_TIME_FORMAT", "%s"}};
}
/// 0 for a word such as "Unknown".
inline std::int64_t seconds_in(std::string_view time) {
    return parse_long_number(time).value_or(0);
}

/// The Slurm that an environment belongs to, through its slurm.conf and its commands. It is one cluster, also in a
/// federation. A configless login node has only the commands.
class SlurmSite {
public:
    explicit SlurmSite(const Environment& environment);
    /// The cluster that a user's job ids belong to. With SLURM_CLUSTERS, sbatch and squeue talk to another one.
    static SlurmSite of_users_jobs(const Environment& environment);
    /// The same, but each cluster if SLURM_CLUSTERS has a list. "all" stands for this one and those of `known`.
    static std::vector<SlurmSite> each_of_users_jobs(const Environment& environment, const Strings& known);

    /// Whether it is the cluster that this machine belongs to.
    [[nodiscard]] bool is_local() const { return !environment_.contains("SLURM_CLUSTERS"); }
    /// How long each command may take from now on.
    void set_timeout(Seconds timeout) { timeout_ = timeout; }
    [[nodiscard]] const Path& conf() const { return conf_; }
    [[nodiscard]] Path gres_conf() const { return conf_.parent_path() / "gres.conf"; }
    /// Empty if slurm.conf was not found.
    [[nodiscard]] const std::vector<SlurmLine>& conf_lines() const { return conf_lines_; }
    /// The last value that slurm.conf gives to `key`, which is in lower case. Empty if there is none.
    [[nodiscard]] std::string setting(const std::string& key) const;
    /// Its name as jobs see it. Empty if it is not known.
    [[nodiscard]] std::string cluster() const;
    [[nodiscard]] bool uses_munge() const {
        return contains(Strings{"", "auth/munge"}, lowercase(setting("authtype")));
    }
    /// Where one of Slurm's commands is.
    [[nodiscard]] std::optional<Path> program(const std::string& name) const;
    /// What one of Slurm's commands printed. Nothing if it failed, or took more than a few seconds.
    [[nodiscard]] std::optional<std::string> ask(Strings command, Environment settings = {}) const;
    /// The same, for a caller that needs its standard error.
    [[nodiscard]] Outcome outcome_of(Strings command, Environment settings = {}) const;
    /// A row of these fields, such as "%N", for each line that `command` prints. Free text goes last, and times are in
    /// seconds.
    [[nodiscard]] std::vector<Strings> table(Strings command, const Strings& fields) const;
    /// The same for squeue, sinfo and sacct, by the fields' long names. Any field may hold any text, so a job's name
    /// cannot pose as a field or a row. The first field must be one word. Nothing if there is no answer.
    [[nodiscard]] std::optional<std::vector<Strings>> rows(Strings command, const Strings& fields) const;
    /// That of `sinfo`, for each node or for the one that is named.
    [[nodiscard]] std::vector<Strings> nodes(const Strings& fields, const Value& name = std::nullopt) const;
    /// Those of slurm.conf and those of slurmctld: scontrol can add a partition, and slurmctld may be down.
    [[nodiscard]] Strings partitions() const;
    /// The host name or address at which a node is reached.
    [[nodiscard]] std::string address_of(const std::string& node) const;
    /// Whether slurmctld answers. If it does not, `nodes` and `partitions` no longer wait for it.
    bool ping();

private:
    Path conf_;
    std::vector<SlurmLine> conf_lines_;
    Environment environment_;
    std::string node_aliases_;
    Seconds timeout_{5};
    bool is_down_ = false;
};

/// Splits a listing in which `delimiter` follows each field. What Slurm prints between the rows is dropped.
std::vector<Strings> rows_in(std::string_view listing, std::string_view delimiter, std::size_t fields);

Path plugstack_file(const SlurmSite& slurm);

/// gpuenv's line in plugstack.conf.
struct PluginLine {
    Path plugin;  ///< As it is written there.
    Path config;
};

std::optional<PluginLine> find_plugin_line(const SlurmSite& slurm, const Path& default_config);

}  // namespace gpuenv
