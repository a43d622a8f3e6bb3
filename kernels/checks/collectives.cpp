#include "checks/collectives.hpp"

#include "checks/patterns.hpp"
#include "device/arithmetic.hpp"

namespace gpuenv::probe {
namespace {

/// What a rank puts in. Sums of these wrap around, which is exact in any order.
u32 contribution(int rank, std::size_t index) {
    return static_cast<u32>(device::scramble(static_cast<u64>(rank + 1) << 32U | index));
}

/// This process's ranks of one communicator.
class Communicator {
public:
    Communicator(const Nccl& nccl, std::vector<Member> members, std::vector<ncclComm_t> comms, int first_rank,
                 int ranks)
        : nccl_(nccl),
          members_(std::move(members)),
          comms_(std::move(comms)),
          ranks_(ranks),
          count_(std::max(gathered_elements / static_cast<std::size_t>(ranks), std::size_t{1})) {
        for (const Member& member : members_) {
            std::vector<u32> values(count_);
            for (std::size_t i = 0; i < count_; ++i)
                values[i] = contribution(first_rank + static_cast<int>(inputs_.size()), i);
            inputs_.push_back(member.device->allocate(count_ * sizeof(u32)));
            member.device->upload(inputs_.back(), values.data());
            member.device->wait();
        }
    }

    CheckOutcome check(const Progress& progress) const {
        const auto sum = [&](std::size_t i) {
            u32 total = 0;
            for (int rank = 0; rank < ranks_; ++rank) total += contribution(rank, i);
            return total;
        };
        const auto gathered = [&](std::size_t i) { return contribution(static_cast<int>(i / count_), i % count_); };
        progress();
        auto wrong = exchange("all-reduce", count_, sum, [&](void* in, void* out, ncclComm_t comm, CUstream stream) {
            nccl_.must(nccl_.ncclAllReduce, in, out, count_, ncclUint32, ncclSum, comm, stream);
        });
        if (wrong) return *wrong;
        progress();
        wrong = exchange("all-gather", count_ * ranks_, gathered,
                         [&](void* in, void* out, ncclComm_t comm, CUstream stream) {
                             nccl_.must(nccl_.ncclAllGather, in, out, count_, ncclUint32, comm, stream);
                         });
        // With one rank, those two are plain copies. A send to itself does launch one of NCCL's kernels.
        if (!wrong && ranks_ == 1) {
            wrong = exchange("send to itself", count_, gathered,
                             [&](void* in, void* out, ncclComm_t comm, CUstream stream) {
                                 nccl_.must(nccl_.ncclSend, in, count_, ncclUint32, 0, comm, stream);
                                 nccl_.must(nccl_.ncclRecv, out, count_, ncclUint32, 0, comm, stream);
                             });
        }
        if (wrong) return *wrong;
        progress();
        for (ncclComm_t comm : comms_) nccl_.must(nccl_.ncclCommDestroy, comm);
        return {Status::passed, fmt::format("all-reduce{} correct over {} rank{}, with {}",
                                            ranks_ == 1 ? ", all-gather and send" : " and all-gather", ranks_,
                                            ranks_ == 1 ? "" : "s", nccl_.describe())};
    }

private:
    static constexpr std::size_t gathered_elements = std::size_t{1} << 17U;

    /// Nothing if every member got what is expected.
    template <typename Expected, typename Queue>
    std::optional<CheckOutcome> exchange(const char* operation, std::size_t count, Expected expected,
                                         Queue queue) const {
        std::vector<Buffer> outputs;
        for (const Member& member : members_) {
            outputs.push_back(member.device->allocate(count * sizeof(u32)));
            member.device->clear(outputs.back());
        }
        nccl_.must(nccl_.ncclGroupStart);
        for (std::size_t m = 0; m < members_.size(); ++m) {
            queue(reinterpret_cast<void*>(inputs_[m].address), reinterpret_cast<void*>(outputs[m].address), comms_[m],
                  members_[m].device->stream());
        }
        nccl_.must(nccl_.ncclGroupEnd);
        for (std::size_t m = 0; m < members_.size(); ++m) {
            const auto got = members_[m].device->read<u32>(outputs[m]);
            std::size_t wrong = 0;
            for (std::size_t i = 0; i < count; ++i) wrong += got[i] == expected(i) ? 0 : 1;
            if (wrong == 0) continue;
            return CheckOutcome{
                Status::failed,
                fmt::format("{} left {} of {} elements wrong on {}", operation, wrong, count, members_[m].title),
                {{"wrong", static_cast<double>(wrong)}}};
        }
        return std::nullopt;
    }

    const Nccl& nccl_;
    std::vector<Member> members_;
    std::vector<ncclComm_t> comms_;
    int ranks_;
    std::size_t count_;
    std::vector<Buffer> inputs_;
};

std::vector<ncclComm_t> connect(const Nccl& nccl, const std::vector<Member>& members) {
    std::vector<int> ordinals;
    ordinals.reserve(members.size());
    for (const Member& member : members) ordinals.push_back(member.device->ordinal());
    std::vector<ncclComm_t> comms(members.size());
    nccl.must(nccl.ncclCommInitAll, comms.data(), static_cast<int>(members.size()), ordinals.data());
    return comms;
}

}  // namespace

CheckOutcome check_nccl(const Nccl& nccl, const std::vector<Member>& members, const Progress& progress) {
    return Communicator(nccl, members, connect(nccl, members), 0, static_cast<int>(members.size())).check(progress);
}

CheckOutcome check_nccl_bandwidth(const Nccl& nccl, const std::vector<Member>& members, const Progress& progress) {
    if (members.size() < 2) return {Status::skipped, "there is no second GPU"};
    const std::vector<ncclComm_t> comms = connect(nccl, members);
    progress();
    std::size_t size = std::size_t{256} << 20U;
    for (const Member& member : members) size = sample_size(*member.device, size);
    std::vector<Buffer> buffers;
    for (const Member& member : members) {
        buffers.push_back(member.device->allocate(size));
        member.device->clear(buffers.back());
    }
    // "Bus bandwidth", as nccl-tests has it: what each GPU sends. No rank ends an all-reduce before all have joined it.
    const auto ranks = static_cast<double>(members.size());
    const double speed = best_speed(*members.front().device, 2 * (ranks - 1) / ranks * static_cast<double>(size), [&] {
        nccl.must(nccl.ncclGroupStart);
        for (std::size_t m = 0; m < members.size(); ++m) {
            auto* data = reinterpret_cast<void*>(buffers[m].address);
            nccl.must(nccl.ncclAllReduce, data, data, size / sizeof(u32), ncclUint32, ncclSum, comms[m],
                      members[m].device->stream());
        }
        nccl.must(nccl.ncclGroupEnd);
    });
    for (const Member& member : members) member.device->wait();
    for (ncclComm_t comm : comms) nccl.must(nccl.ncclCommDestroy, comm);
    return {Status::passed,
            fmt::format("{:.1f} GB/s of bus bandwidth in an all-reduce over {} GPUs", speed, members.size()),
            {{"gb_per_s", speed}}};
}

CheckOutcome check_nccl_nodes(const Nccl& nccl, const Member& member, int rank, int ranks, const Progress& progress) {
    (void)member.device->cuda();  // NCCL takes the GPU whose context is current.
    ncclUniqueId id{};
    nccl.must(nccl.ncclGetUniqueId, &id);  // Under NCCL_COMM_ID, every rank gets the same.
    ncclComm_t comm = nullptr;
    nccl.must(nccl.ncclCommInitRank, &comm, ranks, id, rank);
    return Communicator(nccl, {member}, {comm}, rank, ranks).check(progress);
}

}  // namespace gpuenv::probe
