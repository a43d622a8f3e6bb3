// The limits of QOS and accounts. Slurm applies them after it has chosen a job's nodes, so `sbatch --test-only` passes
// over them, and a job that is too large for one waits for good.
#pragma once

#include "auto/job_size.hpp"

namespace gpuenv {

/// Rows of sacctmgr, by the names of its fields.
struct AccountLimits {
    std::vector<TextMap> associations;  ///< The user's own.
    std::vector<TextMap> accounts;
    std::vector<TextMap> qos;
};

/// For this process's user. Nothing if slurmdbd does not tell.
std::optional<AccountLimits> read_account_limits(const SlurmSite& slurm, const std::string& cluster);

/// The first limit that a job of this size breaks, such as `GrpTRES=gres/gpu=2 of account "lab"`.
Value broken_limit(const AccountLimits& all, const Resources& size, const script::BatchOptions& options,
                   const PartitionLimits& partition);

}  // namespace gpuenv
