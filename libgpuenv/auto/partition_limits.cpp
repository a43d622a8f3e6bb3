#include "auto/partition_limits.hpp"

#include <array>
#include <limits>

#include "auto/node_needs.hpp"

namespace gpuenv {
namespace {

constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

std::int64_t divided_up(std::int64_t total, std::int64_t parts) {
    return (total + parts - 1) / parts;
}

std::int64_t limit_of(const PartitionLimits& limits, const char* key) {
    return parse_long_number(text_of(limits, key)).value_or(no_limit);
}

/// Slurm compares both ends of a range such as --nodes=2-4 with the partition's.
bool has_nodes_for(const script::BatchOptions& options, const PartitionLimits& kept, const PartitionLimits& dropped) {
    const auto fewest = [](const PartitionLimits& limits) {
        return parse_number(text_of(limits, "minnodes")).value_or(0);
    };
    std::int64_t most = 0;
    for (const std::string& count : words(options.value("nodes").value_or(""), "-,:"))
        most = std::max(most, parse_long_number(count).value_or(no_limit));
    return fewest(kept) <= std::max({number_of(options, "nodes"), 1, fewest(dropped)}) &&
           limit_of(kept, "maxnodes") >= std::min(most, limit_of(dropped, "maxnodes"));
}

/// MaxMemPerNode also holds for the memory that a job gets by default.
bool has_memory_for(const script::BatchOptions& options, const PartitionLimits& kept, const PartitionLimits& dropped) {
    const bool has_own = asks_for_memory(options);
    const auto is_same = [&](const char* key) { return text_of(kept, key) == text_of(dropped, key); };
    const std::int64_t memory = has_own ? megabytes_of(options, "mem") : limit_of(kept, "defmempernode");
    const std::int64_t most = limit_of(kept, "maxmempernode");
    const bool asks_the_same = has_own || (is_same("defmempernode") && is_same("defmempercpu"));
    return most >= (memory == 0 ? no_limit : memory) || (asks_the_same && most >= limit_of(dropped, "maxmempernode"));
}

}  // namespace

std::int64_t minutes_in(const std::string& time) {
    constexpr std::array<std::int64_t, 4> units{0, 1, 60, 1440};
    const Strings parts = words(time, "-:");
    if (parts.size() < 3 || parts.size() > units.size()) return no_limit;
    std::int64_t minutes = 0;
    for (std::size_t at = 0; at < parts.size(); ++at)
        minutes += units.at(at) * parse_number(parts[parts.size() - 1 - at]).value_or(0);
    return minutes;
}

std::map<std::string, PartitionLimits> limits_in(std::string_view partitions, std::string_view config) {
    SlurmLine cluster;
    for (const std::string& line : split(config, '\n')) cluster.merge(settings_on(line));
    std::map<std::string, PartitionLimits> all;
    for (const std::string& line : split(partitions, '\n')) {
        PartitionLimits limits = settings_on(line);
        for (const char* key :
             {"enforcepartlimits", "accountingstorageenforce", "clustername", "selecttype", "priorityflags"})
            limits[key] = text_of(cluster, key);
        if (text_of(limits, "selecttypeparameters") == "NONE")
            limits["selecttypeparameters"] = text_of(cluster, "selecttypeparameters");
        limits["jobdefaults"] = text_of(cluster, "jobdefaults") + "," + text_of(limits, "jobdefaults");
        for (const std::string start : {"defmemper", "maxmemper"}) {
            // That is how scontrol shows that the partition has no value of its own.
            if (text_of(limits, start + "node") != "UNLIMITED") continue;
            for (const char* unit : {"node", "cpu"}) limits[start + unit] = text_of(cluster, start + unit);
        }
        all[text_of(limits, "partitionname")] = limits;
    }
    return all;
}

std::map<std::string, PartitionLimits> read_limits(const SlurmSite& slurm) {
    const Value config = slurm.ask({"scontrol", "show", "config"});
    if (!config) return {};
    return limits_in(slurm.ask({"scontrol", "--all", "--oneliner", "show", "partition"}).value_or(""), *config);
}

script::BatchOptions with_cpus_for_memory(script::BatchOptions options, const PartitionLimits& limits,
                                          std::int64_t node_megabytes) {
    const std::int64_t most = parse_number(text_of(limits, "maxmempercpu")).value_or(0);
    if (most == 0) return options;
    const bool has_own = asks_for_memory(options);
    const auto memory = [&](const char* option, const char* fallback) -> std::int64_t {
        return has_own ? megabytes_of(options, option) : parse_number(text_of(limits, fallback)).value_or(0);
    };
    const auto set = [&](const char* name, std::int64_t value) {
        options.options.push_back({name, std::to_string(value), 0});
    };
    const std::int64_t per_cpu = memory("mem-per-cpu", "defmempercpu");
    const bool takes_all = options.value("mem") && megabytes_of(options, "mem") == 0;
    const std::int64_t per_node = takes_all ? node_megabytes : memory("mem", "defmempernode");
    if (per_cpu > most) {
        const std::int64_t ratio = divided_up(per_cpu, most);
        set("cpus-per-task", std::min<std::int64_t>(ratio, 1 << 20) * std::max(number_of(options, "cpus-per-task"), 1));
        set("mem-per-cpu", divided_up(per_cpu, ratio));
    } else if (per_node > most) {
        set("mincpus", std::max<std::int64_t>(divided_up(per_node, most), number_of(options, "mincpus")));
    }
    return options;
}

script::BatchOptions with_default_time(script::BatchOptions options, const std::vector<PartitionLimits>& partitions) {
    if (options.value("time")) return options;
    for (const PartitionLimits& limits : partitions) {
        const std::string time = text_of(limits, "defaulttime");
        const Value longest = options.value("time");
        if (!time.empty() && time != "NONE" && (!longest || minutes_in(time) > minutes_in(*longest)))
            options.options.push_back({"time", time, 0});
    }
    return options;
}

bool can_stand_in(const PartitionLimits& kept, const PartitionLimits& dropped, const script::BatchOptions& options) {
    const auto is_open = [&](const std::string& key, std::string_view open) {
        const std::string value = text_of(kept, key);
        return value.empty() || value == open || value == text_of(dropped, key);
    };
    if (!is_open("state", "UP") || !has_memory_for(options, kept, dropped)) return false;
    if (contains(Strings{"ALL", "ANY"}, text_of(kept, "enforcepartlimits"))) return true;

    // The user's default account and QOS are not known here.
    const auto admits = [&](const std::string& what, const char* option) {
        const Strings allowed = words(lowercase(text_of(kept, "allow" + what)), ",");
        return is_open("deny" + what, "") &&
               (is_open("allow" + what, "ALL") || contains(allowed, lowercase(options.value(option).value_or(""))));
    };
    const Value time = shortest_time(options);
    const bool has_time = !time || minutes_in(text_of(kept, "maxtime")) >=
                                       std::min(minutes_in(*time), minutes_in(text_of(dropped, "maxtime")));
    return admits("accounts", "account") && admits("qos", "qos") && has_time && has_nodes_for(options, kept, dropped);
}

}  // namespace gpuenv
