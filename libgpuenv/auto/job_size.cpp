#include "auto/job_size.hpp"

#include <array>
#include <cmath>
#include <set>

#include "auto/node_needs.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

using script::BatchOption;
using script::BatchOptions;

/// 0 if it is not set.
double number_in(const SlurmLine& settings, const char* key) {
    return parse_positive(text_of(settings, key), 1e12).value_or(0);
}

/// Such as DefCpuPerGPU.
double job_default(const PartitionLimits& limits, const char* key) {
    return number_in(settings_on(join(words(text_of(limits, "jobdefaults"), ","), " ")), key);
}

int fewest_nodes(const BatchOptions& options, const PartitionLimits& limits) {
    const auto listed = expand_hostlist(options.value("nodelist").value_or("")).size();
    const auto needed_for = [](double total, double each) {
        return each > 0 ? static_cast<int>(std::ceil(total / each)) : 1;
    };
    const auto gpus = [&](const char* name) {
        return options.value(name) ? script::gpu_count_in(*options.find(name)) : 0;
    };
    const double tasks = number_of(options, "ntasks");
    const double all_gpus = std::max<double>({1.0 * gpus("gpus"), tasks * gpus("gpus-per-task"),
                                              1.0 * needed_for(tasks, number_of(options, "ntasks-per-gpu"))});
    return std::max({1, number_of(options, "nodes"), static_cast<int>(listed),
                     static_cast<int>(number_in(limits, "minnodes")),
                     needed_for(tasks, number_of(options, "ntasks-per-node")),
                     needed_for(all_gpus, std::max(gpus("gres"), gpus("gpus-per-node")))});
}

bool takes_whole_nodes(const BatchOptions& options, const PartitionLimits& limits) {
    return contains(Strings{"", "topo"}, options.value("exclusive").value_or("no")) ||
           text_of(limits, "oversubscribe") == "EXCLUSIVE" ||
           contains(Strings{"NODE", "TOPO"}, text_of(limits, "exclusive")) ||
           text_of(limits, "selecttype") == "select/linear";
}

struct Request {
    double cpus = 0;
    double gpus = 0;
    std::string gpu_type{};
};

/// In all, if the job gets that many nodes.
Request request_on(double nodes, const BatchOptions& options, const PartitionLimits& limits) {
    const auto number = [&](const char* name) -> double { return number_of(options, name); };
    double tasks =
        options.value("ntasks") ? std::max(number("ntasks"), nodes) : std::max(number("ntasks-per-node"), 1.0) * nodes;
    Request request;
    for (const BatchOption& option : options.options) {
        const double each = option.name == "gpus" ? 1 : option.name.ends_with("-per-task") ? tasks : nodes;
        const double gpus = options.find(option.name) == &option ? each * script::gpu_count_in(option) : 0;
        if (gpus > request.gpus) request = {.gpus = gpus, .gpu_type = lowercase(script::gpu_type_in(option))};
    }
    if (number("ntasks-per-gpu") > 0)
        request.gpus = std::max(request.gpus, std::ceil(tasks / number("ntasks-per-gpu")));
    tasks = options.value("overcommit") ? nodes : std::max(tasks, request.gpus * number("ntasks-per-gpu"));
    const bool has_own = options.value("cpus-per-gpu") || options.value("cpus-per-task");
    const double per_gpu = has_own ? number("cpus-per-gpu") : job_default(limits, "defcpupergpu");
    request.cpus =
        std::max({tasks * std::max(number("cpus-per-task"), 1.0), request.gpus * per_gpu, nodes * number("mincpus")});
    return request;
}

/// In megabytes. Nothing if the job gets all that its nodes have.
std::optional<double> memory_for(const Request& request, double nodes, const BatchOptions& options,
                                 const PartitionLimits& limits) {
    const bool has_own = asks_for_memory(options);
    const auto each = [&](const char* option, double fallback) {
        return has_own ? static_cast<double>(megabytes_of(options, option)) : fallback;
    };
    for (const double total : {request.gpus * each("mem-per-gpu", job_default(limits, "defmempergpu")),
                               request.cpus * each("mem-per-cpu", number_in(limits, "defmempercpu")),
                               nodes * each("mem", number_in(limits, "defmempernode"))}) {
        if (total > 0) return total;
    }
    return mentions(text_of(limits, "selecttypeparameters"), "MEMORY") ? std::nullopt : std::optional(0.0);
}

/// With the job's totals rounded up, so that each of that many nodes has the same share.
BatchOptions evenly_on(int nodes, BatchOptions options) {
    const auto rounded = [&](std::int64_t total) { return std::to_string((total + nodes - 1) / nodes * nodes); };
    if (options.value("ntasks")) options.options.push_back({"ntasks", rounded(number_of(options, "ntasks")), 0});
    if (const BatchOption* gpus = options.find("gpus")) {
        const std::string type = script::gpu_type_in(*gpus);
        options.options.push_back({"gpus", (type.empty() ? "" : type + ":") + rounded(script::gpu_count_in(*gpus)), 0});
    }
    return options;
}

double billing_of(const Resources& size, const PartitionLimits& limits) {
    const Resources weights = resources_in(text_of(limits, "tresbillingweights"), true);
    const bool takes_largest = mentions(text_of(limits, "priorityflags"), "MAX_TRES");
    double billing = weights.empty() ? size.at("cpu") : 0;
    for (const auto& [name, weight] : weights) {
        const double part = size.contains(name) ? size.at(name) * weight : 0;
        billing = takes_largest ? std::max(billing, part) : billing + part;
    }
    return std::floor(billing);
}

}  // namespace

Resources resources_in(std::string_view list, bool are_weights) {
    Resources resources;
    for (const std::string& entry : words(lowercase(list), ",")) {
        const std::string_view number = number_after(entry, "=");
        if (number.empty()) continue;
        const std::string name = entry.substr(0, entry.find('='));
        const std::size_t unit = std::string_view("kmgtp").find(entry.back());
        const double power = unit == std::string_view::npos ? 0 : static_cast<double>(unit) + (name == "mem" ? -1 : 1);
        resources[name] = parse_positive(number, 1e18).value_or(0) * std::pow(1024, are_weights ? -power : power);
    }
    return resources;
}

std::optional<Allocation> allocation_among(const std::vector<NodeGroup>& groups, const BatchOptions& options,
                                           const PartitionLimits& limits) {
    const auto at_most = [&](double count, const char* key) {
        return number_in(limits, key) > 0 ? std::min(count, number_in(limits, key)) : count;
    };
    // These depend on what sinfo does not tell about a node.
    const Strings unknown = words(
        "ntasks-per-socket ntasks-per-core gpus-per-socket sockets-per-node cores-per-socket extra-node-info core-spec "
        "thread-spec tmp contiguous segment");
    if (has_any(unknown, [&](auto& name) { return options.value(name).has_value(); }) ||
        contains(options.value("constraint").value_or(""), '['))
        return std::nullopt;
    // Without a count, Slurm takes as many nodes as the job needs.
    const Strings range = words(options.value("nodes").value_or(""), "-");
    const int fewest = fewest_nodes(options, limits);
    double all = 0;
    for (const NodeGroup& group : groups) all += static_cast<double>(group.names.size());
    const double most = !range.empty()              ? parse_positive(range.back(), all).value_or(all)
                        : options.value("nodelist") ? fewest
                                                    : all;
    // Each node needs a task.
    const double tasks = options.value("ntasks") ? std::max(number_of(options, "ntasks"), fewest) : all;
    for (int count = fewest; count <= at_most(std::min(most, tasks), "maxnodes"); ++count) {
        // The node with the most tasks and GPUs decides.
        const Request request = request_on(count, evenly_on(count, options), limits);
        const double memory = memory_for(request, count, options, limits).value_or(0);
        Allocation found;
        for (const NodeGroup& group : groups) {
            if (at_most(group.cpus, "maxcpuspernode") * count < request.cpus ||
                gpus_of_type(group, request.gpu_type) * count < request.gpus ||
                static_cast<double>(group.megabytes * count) < memory)
                continue;
            for (const std::string& name : group.names) {
                found.nodes.push_back(name);
                found.cpus = takes_whole_nodes(options, limits) ? found.cpus + group.cpus : std::llround(request.cpus);
                if (std::ssize(found.nodes) == count) return found;
            }
        }
    }
    return std::nullopt;
}

bool size_depends_on_nodes(const Allocation& allocation, const BatchOptions& options, const PartitionLimits& limits) {
    const int nodes = fewest_nodes(options, limits);
    return takes_whole_nodes(options, limits) || mentions(text_of(limits, "selecttypeparameters"), "SOCKET") ||
           std::ssize(allocation.nodes) > nodes ||
           !memory_for(request_on(nodes, options, limits), nodes, options, limits);
}

bool count_alike(const PartitionLimits& one, const PartitionLimits& other) {
    constexpr std::array keys{"qos",           "jobdefaults",        "defmempercpu",
                              "defmempernode", "maxmempercpu",       "oversubscribe",
                              "exclusive",     "tresbillingweights", "selecttypeparameters"};
    return !has_any(keys, [&](const char* key) { return text_of(one, key) != text_of(other, key); });
}

Resources size_of(const Allocation& allocation, const std::vector<NodeGroup>& groups, const BatchOptions& options,
                  const PartitionLimits& limits) {
    const auto nodes = static_cast<double>(allocation.nodes.size());
    Request request = request_on(nodes, options, limits);
    request.cpus = static_cast<double>(allocation.cpus);
    Resources whole;
    const std::set<std::string> given(allocation.nodes.begin(), allocation.nodes.end());
    for (const NodeGroup& group : groups) {
        const auto count = static_cast<double>(
            std::ranges::count_if(group.names, [&](const std::string& name) { return given.contains(name); }));
        whole["mem"] += count * static_cast<double>(group.megabytes);
        whole["gres/gpu"] += count * gpus_of_type(group, "");
        for (const std::string& entry : split(lowercase(group.gres), ',')) {
            const Strings parts = split(entry.substr(0, entry.find('(')), ':');
            if (parts.size() > 2 && parts[0] == "gpu")
                whole["gres/gpu:" + parts[1]] += count * parse_number(parts.back()).value_or(0);
        }
    }
    // Slurm counts a GPU's type only if the job names it, or takes the whole node.
    Resources size = takes_whole_nodes(options, limits)
                         ? whole
                         : Resources{{"gres/gpu", request.gpus}, {"gres/gpu:" + request.gpu_type, request.gpus}};
    request.gpus = size["gres/gpu"];
    size["node"] = nodes;
    size["cpu"] = request.cpus;
    size["mem"] = memory_for(request, nodes, options, limits).value_or(whole["mem"]);
    size["billing"] = billing_of(size, limits);
    return size;
}

}  // namespace gpuenv
