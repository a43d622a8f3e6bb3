#include "checks/collectives.hpp"

#include <cstring>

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
          has_first_rank_(first_rank == 0),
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
        return {Status::passed, fmt::format("all-reduce{} correct over {} rank{}, with {}",
                                            ranks_ == 1 ? ", all-gather and send" : " and all-gather", ranks_,
                                            ranks_ == 1 ? "" : "s", nccl_.describe())};
    }

    /// "Bus bandwidth", as nccl-tests has it: the GB/s that each GPU sends in an all-reduce of `size` bytes.
    [[nodiscard]] double bus_bandwidth(std::size_t size, const Progress& progress) const {
        const std::vector<Buffer> buffers = allocate(size);
        std::vector<Verifier> verifiers;
        verifiers.reserve(members_.size());
        for (std::size_t m = 0; m < members_.size(); ++m) verifiers.emplace_back(*members_[m].device, buffers[m]);
        device::Pattern pattern{};  // The same on every node.
        const auto all_reduce = [&](void* in, void* out, ncclComm_t comm, CUstream stream) {
            nccl_.must(nccl_.ncclAllReduce, in, out, size / sizeof(u32), ncclUint32, ncclSum, comm, stream);
        };
        const double speed = best_speed(2.0 * (ranks_ - 1) / ranks_ * static_cast<double>(size), [&] {
            progress();
            // One rank puts a pattern in and the others zeros, so that each GPU can verify the sum itself.
            ++pattern.seed;
            for (std::size_t m = 0; m < members_.size(); ++m) members_[m].device->clear(buffers[m]);
            if (has_first_rank_) fill(*members_.front().device, buffers.front(), pattern);
            // No rank ends an all-reduce before all have joined it, so one GPU's clock is enough.
            const double seconds = members_.front().device->time([&] { on_each(buffers, buffers, all_reduce); });
            for (std::size_t m = 0; m < members_.size(); ++m) verifiers[m].verify(buffers[m], pattern);
            return seconds;
        });
        for (const Verifier& verifier : verifiers) verifier.require_clean(" after a large all-reduce");
        return speed;
    }

    /// The bytes, up to `wanted`, that each of this process's GPUs can spare.
    [[nodiscard]] std::size_t room_here(std::size_t wanted) const {
        for (const Member& member : members_) wanted = sample_size(*member.device, wanted);
        return wanted;
    }

    /// The same for all ranks. NCCL hangs if they give it different sizes.
    [[nodiscard]] std::size_t room_everywhere(u32 wanted) const {
        const auto own = static_cast<u32>(room_here(wanted));
        const std::vector<Buffer> offers = allocate(sizeof(u32));
        const std::vector<Buffer> gathered = allocate(sizeof(u32) * ranks_);
        for (std::size_t m = 0; m < members_.size(); ++m) members_[m].device->upload(offers[m], &own);
        on_each(offers, gathered, [&](void* in, void* out, ncclComm_t comm, CUstream stream) {
            nccl_.must(nccl_.ncclAllGather, in, out, std::size_t{1}, ncclUint32, comm, stream);
        });
        for (const Member& member : members_) member.device->wait();
        return std::ranges::min(members_.front().device->read<u32>(gathered.front()));
    }

    /// Not a destructor, because after an error it would wait for ranks that are gone.
    void destroy() const {
        for (ncclComm_t comm : comms_) nccl_.must(nccl_.ncclCommDestroy, comm);
    }

private:
    static constexpr std::size_t gathered_elements = std::size_t{1} << 17U;

    /// A buffer of zeros on each member.
    [[nodiscard]] std::vector<Buffer> allocate(std::size_t size) const {
        std::vector<Buffer> buffers;
        for (const Member& member : members_) {
            buffers.push_back(member.device->allocate(size));
            member.device->clear(buffers.back());
        }
        return buffers;
    }

    template <typename Queue>
    void on_each(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs, Queue queue) const {
        nccl_.must(nccl_.ncclGroupStart);
        for (std::size_t m = 0; m < members_.size(); ++m) {
            queue(reinterpret_cast<void*>(inputs[m].address), reinterpret_cast<void*>(outputs[m].address), comms_[m],
                  members_[m].device->stream());
        }
        nccl_.must(nccl_.ncclGroupEnd);
    }

    /// Nothing if every member got what is expected.
    template <typename Expected, typename Queue>
    std::optional<CheckOutcome> exchange(const char* operation, std::size_t count, Expected expected,
                                         Queue queue) const {
        const std::vector<Buffer> outputs = allocate(count * sizeof(u32));
        on_each(inputs_, outputs, queue);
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
    bool has_first_rank_;
    int ranks_;
    std::size_t count_;
    std::vector<Buffer> inputs_;
};

Communicator connect_alone(const Nccl& nccl, const std::vector<Member>& members) {
    std::vector<int> ordinals;
    ordinals.reserve(members.size());
    for (const Member& member : members) ordinals.push_back(member.device->ordinal());
    std::vector<ncclComm_t> comms(members.size());
    nccl.must(nccl.ncclCommInitAll, comms.data(), static_cast<int>(members.size()), ordinals.data());
    return {nccl, members, comms, 0, static_cast<int>(members.size())};
}

Communicator connect_to_group(const Nccl& nccl, const std::vector<Member>& members, const health::NcclGroup& group) {
    ncclUniqueId id{};
    if (group.id.size() != sizeof id) throw cannot_run("NCCL's id has the wrong size");
    std::memcpy(&id, group.id.data(), sizeof id);
    std::vector<ncclComm_t> comms(members.size());
    // Outside a group, the first call would wait for the ranks of the later ones.
    nccl.must(nccl.ncclGroupStart);
    for (std::size_t m = 0; m < members.size(); ++m) {
        (void)members[m].device->cuda();  // NCCL takes the GPU whose context is current.
        nccl.must(nccl.ncclCommInitRank, &comms[m], group.ranks, id, group.first_rank + static_cast<int>(m));
    }
    nccl.must(nccl.ncclGroupEnd);
    return {nccl, members, comms, group.first_rank, group.ranks};
}

}  // namespace

CheckOutcome check_nccl(const Nccl& nccl, const std::vector<Member>& members, const Progress& progress) {
    const Communicator communicator = connect_alone(nccl, members);
    CheckOutcome outcome = communicator.check(progress);
    if (outcome.status == Status::passed) communicator.destroy();
    return outcome;
}

CheckOutcome check_nccl_bandwidth(const Nccl& nccl, const std::vector<Member>& members, const Progress& progress) {
    if (members.size() < 2) return {Status::skipped, "there is no second GPU"};
    const Communicator communicator = connect_alone(nccl, members);
    double speed = 0;
    try {
        speed = communicator.bus_bandwidth(communicator.room_here(256U << 20U), progress);
    } catch (const StopCheck& stop) {
        return {.status = std::min(stop.status(), Status::warned),
                .message = stop.what(),
                .cause = stop.cause()};  // This check never drains.
    }
    communicator.destroy();
    return {Status::passed,
            fmt::format("{:.1f} GB/s of bus bandwidth in an all-reduce over {} GPUs", speed, members.size()),
            {{"gb_per_s", speed}}};
}

health::NcclId make_nccl_id(const Nccl& nccl) {
    ncclUniqueId id{};
    nccl.must(nccl.ncclGetUniqueId, &id);
    return {std::begin(id.internal), std::end(id.internal)};
}

CheckOutcome check_nccl_nodes(const Nccl& nccl, const std::vector<Member>& members, const health::NcclGroup& group,
                              const Progress& progress) {
    // Any step can wait for another node: since 2.22, NCCL connects the ranks only in the first operation.
    const Progress patient{
        [&](health::Phase phase, double, const std::string& text) { progress.send(phase, group.extra_seconds, text); }};
    patient.starting();
    const Communicator communicator = connect_to_group(nccl, members, group);
    CheckOutcome outcome = communicator.check(patient);
    if (outcome.status != Status::passed) return outcome;
    outcome.measures["gb_per_s"] = communicator.bus_bandwidth(communicator.room_everywhere(512U << 20U), patient);
    communicator.destroy();
    return outcome;
}

}  // namespace gpuenv::probe
