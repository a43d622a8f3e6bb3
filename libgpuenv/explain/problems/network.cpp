#include "base/text.hpp"
#include "explain/line_facts.hpp"

namespace gpuenv::explain {
namespace {

/// A server that the job itself has started does not answer because it has died.
bool is_about_another_host(const MatchedLine& line) {
    constexpr std::array local{"localhost", "127.0.0.1", "0.0.0.0", "No such file"};
    return !has_any(local, [&](const char* name) { return mentions(line.text, name); });
}

// clang-format off
constexpr std::array network_table{
    Problem{"network-link", Blame::network,
        "A network port or its adapter failed.",
        "Tell the admin which node it was. `srun -N2 gpuenv check` on that node and another tests the network.",
        {{{Role::cause, R"(
            Got async*event*port error
            Got async*event*local catastrophic error
            async fatal event: local catastrophic error
            IBV_EVENT_PORT_ERR
        )"}}}},
    Problem{"network-transfer", Blame::network,
        "A transfer over the fast network failed, and the log shows no process that died first.",
        "Run `srun gpuenv check` on the same nodes, and send the admin this line. It often names the peer.",
        {{{Role::likely, R"(
            Got completion*with error
            Got completion*with status=
            async fatal event
            Transport retry count exceeded
            transport retry counter exceeded
            RETRY EXCEEDED ERROR
            NET/OFI Request*completed with error
            OFI poll failed
            Endpoint timeout
            Call to ibv_modify_qp failed
            Unable to insert remote address into address vector
        )"}, {Role::likely, R"(
            Call to ibv_create_qp failed
            Call to ibv_query_port failed
            Failed to get IB devices list
            ibv_create_ah(*failed
        )"}}}},
    Problem{"network-unreachable", Blame::network,
        "One node cannot reach another.",
        "Check MASTER_ADDR, NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME. `srun gpuenv check` on the same nodes tests "
        "the network.",
        {{{Role::cause, R"(
            no socket interface found
            NET/Socket : no interface found
            Unable to find address for:
            network addresses of*cannot be retrieved
            Unable to resolve hostname to a (local) address
            received unexpected process identifier
            unable to complete a TCP connection
        )"}, {Role::likely, R"(
            No route to host
            Network is unreachable
            Destination is unreachable
            Name or service not known
            Temporary failure in name resolution
            NCCL WARN*onnect*Connection timed out
            socket*Connect*: Connect to*failed
            Net : Connect to*failed
            socket*Connect*: exceeded
            exceeded error retry count
            Gloo connectFullMesh failed
            connect [127.0.1.1]:*Connection refused
            btl_tcp_endpoint*connect() to*failed
            The client socket has timed out after
            client socket has failed to connect to any network address
            unable to reach each other
            failed to TCP connect to a peer MPI process
        )"}}}},
    Problem{"no-internet", Blame::network,
        "The job could not reach a server. Compute nodes often have no internet access.",
        "Download the files on a login node first, or ask the admin about a proxy.",
        {{{Role::likely, R"(
            ConnectionPool(host=*Max retries exceeded with url
            We couldn't connect to 'http
            <urlopen error
            httpx.ConnectError
            httpx.ConnectTimeout
            ProxyError:
            CondaHTTPError:
            OfflineModeIsEnabled:
            Run initialization has timed out
        )", is_about_another_host}, {Role::setup, R"(
            Could not resolve host
            unable to resolve host address
        )"}}}},
    Problem{"download-failed", Blame::network,
        "A server broke off a transfer, or did not answer in time.",
        "Submit the job again. Download large files on a login node first, or let the program retry.",
        {{{Role::likely, R"(
            ChunkedEncodingError:
            IncompleteRead(
            ContentTooShortError:
            ConnectionPool(host=*Read timed out
            httpx.ReadTimeout
            httpx.RemoteProtocolError
            ('Connection aborted.',
            RemoteDisconnected:
            HTTP Error 50
            HTTP Error 429
            HTTPError: 429 Client Error
            HTTPError: 50*Server Error
        )", is_about_another_host}}}},
    Problem{"tcp-fallback", Blame::network,
        "NCCL found no fast network, and used TCP between the nodes. That is slow.",
        "If the cluster has a fast network, run `gpuenv doctor` in a job, and `srun -N2 gpuenv check`.",
        {{{Role::fallback, R"(
            Using network Socket
            via NET/Socket
        )"}}},
        {.fallback = Fallback::tcp}},
};
// clang-format on

}  // namespace

std::span<const Problem> network_problems() {
    return network_table;
}

}  // namespace gpuenv::explain
