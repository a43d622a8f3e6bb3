#include "auto/account_limits.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <future>

#include "auto/node_needs.hpp"

namespace gpuenv {
namespace {

using Rows = std::vector<TextMap>;

constexpr std::string_view group_fields = "GrpTRES GrpTRESMins GrpTRESRunMins GrpJobs";
constexpr std::string_view job_fields = "MaxTRES MaxTRESPerNode MaxTRESMins MaxWall";

std::optional<Rows> show(const SlurmSite& slurm, Strings what, const Strings& fields) {
    what.insert(what.begin(), {"sacctmgr", "--noheader", "--parsable", "show"});
    what.push_back("format=" + join(fields, ","));
    const Value listing = slurm.ask(what);
    if (!listing) return std::nullopt;
    Rows rows;
    for (const Strings& values : rows_in(*listing, "|", fields.size())) {
        TextMap& row = rows.emplace_back();
        for (std::size_t at = 0; at < fields.size(); ++at) row[fields[at]] = values[at];
    }
    return rows;
}

const TextMap* row_with(const Rows& rows, const char* field, const std::string& value) {
    return find_first(rows, [&](const TextMap& row) { return equal_ignoring_case(text_of(row, field), value); });
}

/// The job's own association, and then the accounts above it.
Rows associations_of(const AccountLimits& all, const Value& account, const std::string& partition) {
    Rows own = all.associations;
    std::erase_if(own, [&](const TextMap& row) {
        return !equal_ignoring_case(text_of(row, "Account"), account.value_or(text_of(row, "DefaultAccount")));
    });
    const TextMap* row = row_with(own, "Partition", partition);
    if (row == nullptr) row = row_with(own, "Partition", "");
    Rows chain;
    for (; row != nullptr && chain.size() <= all.accounts.size();
         row = row_with(all.accounts, "Account", text_of(*row, chain.size() == 1 ? "Account" : "ParentName")))
        chain.push_back(*row);
    return chain;
}

/// The one whose limits win comes first.
Rows qos_of(const AccountLimits& all, const Value& asked, const Rows& associations, const PartitionLimits& partition) {
    std::string name = associations.empty() ? "" : text_of(associations.front(), "DefaultQOS");
    const Strings allowed = associations.empty() ? Strings() : words(text_of(associations.front(), "QOS"), ",");
    if (name.empty()) name = allowed.size() == 1 ? allowed.front() : "normal";
    Rows rows;
    if (const TextMap* own = row_with(all.qos, "Name", text_of(partition, "qos"))) rows.push_back(*own);
    if (const TextMap* jobs = row_with(all.qos, "Name", asked.value_or(name)))
        rows.insert(mentions(text_of(*jobs, "Flags"), "OverPartQOS") ? rows.begin() : rows.end(), *jobs);
    return rows;
}

/// A limit on time or on the number of jobs is that of one resource without a name.
Resources limits_under(const std::string& field, const TextMap& row) {
    const std::string text = text_of(row, field);
    if (text.empty() || mentions(field, "TRES")) return resources_in(text);
    return {{"", field == "MaxWall" ? static_cast<double>(minutes_in(text)) : parse_number(text).value_or(1)}};
}

std::string entry_for(const std::string& resource, const std::string& list) {
    const Strings entries = words(list, ",");
    const auto* entry = find_first(entries, [&](auto& one) { return resources_in(one).contains(resource); });
    return entry == nullptr ? list : *entry;
}

}  // namespace

std::optional<AccountLimits> read_account_limits(const SlurmSite& slurm, const std::string& cluster) {
    const passwd* user = getpwuid(getuid());
    if (user == nullptr) return std::nullopt;
    // sacctmgr spends a third of a second on its connection alone.
    const auto start = [&](const Strings& what, std::string_view own, std::string_view more) {
        return std::async(show, std::cref(slurm), what, words(fmt::format("{} {} {}", own, group_fields, more)));
    };
    auto asking_user = start({"user", "withassoc", "name=" + std::string(user->pw_name), "cluster=" + cluster},
                             "DefaultAccount Account Partition QOS DefaultQOS MaxJobs", job_fields);
    auto asking_accounts = start({"assoc", "user=", "cluster=" + cluster}, "Account ParentName", "");
    auto asking_qos =
        start({"qos"}, "Name Flags LimitFactor MaxTRESPU MaxTRESPA MinTRES MaxJobsPU MaxJobsPA", job_fields);
    const auto associations = asking_user.get();
    const auto accounts = asking_accounts.get();
    const auto qos = asking_qos.get();
    // PrivateData may hide the accounts.
    return qos ? std::optional(AccountLimits{associations.value_or(Rows()), accounts.value_or(Rows()), *qos})
               : std::nullopt;
}

Value broken_limit(const AccountLimits& all, const Resources& size, const script::BatchOptions& options,
                   const PartitionLimits& partition) {
    const Rows associations = associations_of(all, options.value("account"), text_of(partition, "partitionname"));
    Rows rows = qos_of(all, options.value("qos"), associations, partition);
    rows.insert(rows.end(), associations.begin(), associations.end());

    // Slurm shortens a job that names no time, until it fits.
    const Value time = shortest_time(options);
    const auto minutes = static_cast<double>(time ? minutes_in(*time) : 1);
    const auto use_of = [&](const std::string& field, const std::string& resource) {
        if (resource.empty()) return field == "MaxWall" ? minutes : 1;
        const double amount = size.contains(resource) ? size.at(resource) : 0;
        return field.ends_with("Mins")      ? amount * minutes
               : field.ends_with("PerNode") ? amount / size.at("node")
                                            : amount;
    };
    const TextMap* scaling = find_first(rows, [](const TextMap& row) { return !text_of(row, "LimitFactor").empty(); });
    const double factor = scaling == nullptr ? 1 : parse_positive(scaling->at("LimitFactor"), 1e9).value_or(1);

    // What a QOS sets hides the same limit of the other QOS and of the accounts.
    std::map<std::string, Resources> set_by_qos;
    for (const TextMap& row : rows) {
        const bool is_qos = row.contains("Name");
        for (const auto& [field, text] : row) {
            if (!starts_with_any(field, Strings{"Grp", "Max", "Min"})) continue;
            const Resources limits = limits_under(field, row);
            for (const auto& [resource, limit] : limits) {
                const double use = use_of(field, resource);
                const double most = limit * (!is_qos && field.ends_with("TRES") ? factor : 1);
                if (set_by_qos[field].contains(resource) || (field == "MinTRES" ? use >= limit : use <= most)) continue;
                return fmt::format("{}={} of {} {}", field, excerpt(entry_for(resource, text), 100),
                                   is_qos ? "QOS" : "account", quote(text_of(row, is_qos ? "Name" : "Account")));
            }
            if (is_qos) set_by_qos[field].insert(limits.begin(), limits.end());
        }
    }
    return std::nullopt;
}

}  // namespace gpuenv
